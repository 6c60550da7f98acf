// The steps of a miss. kSteps, at the end, lists them cheapest first.

#include "allocator/pool/miss.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/aliases.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/cache.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/inspect.h"
#include "allocator/pool/parts.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// RESOURCE_EXHAUSTED, from the backend, means "not this way" too.
enum class Outcome { kPlaced, kNotThisWay, kTryAgain, kGiveUp };
using Result = absl::StatusOr<Outcome>;

Outcome TryAgainIf(bool condition) {
  return condition ? Outcome::kTryAgain : Outcome::kNotThisWay;
}

Outcome Place(Miss& miss, Claim claim, Address at) {
  Arena& arena = *claim.held().arena;
  arena.OpenAccount(miss.request.owner);
  miss.block = arena.Place(std::move(claim), at, miss.request);
  return miss.block != nullptr ? Outcome::kPlaced : Outcome::kTryAgain;
}

Outcome PlaceInOwnArena(Miss& miss, Lane lane) {
  Arena& arena = *miss.pass.arena;
  miss.pass.arena_is_usable = arena.CatchUp(miss.stream, miss.pass.obstacle);
  if (!miss.pass.arena_is_usable) return Outcome::kNotThisWay;
  std::optional<Claim> claim = arena.ClaimFit(miss.request, lane);
  if (!claim) return Outcome::kNotThisWay;
  const Address at = claim->range().address;
  return Place(miss, *std::move(claim), at);
}

// The arenas whose free chunks the stream may use without a host wait. A graph
// has none, since its blocks must lie in addresses that it can keep.
const std::vector<Arena*>& Lenders(Miss& miss) {
  if (miss.pass.lenders) return *miss.pass.lenders;
  std::vector<Arena*>& lenders = miss.pass.lenders.emplace();
  if (miss.pass.arena->is_private()) return lenders;
  for (Arena* arena : miss.pool.arenas.all()) {
    if (arena == miss.pass.arena && miss.pass.arena_is_usable) {
      lenders.push_back(arena);
    } else if (arena->Inspect(std::mem_fn(&Heap::free_bytes)) > 0) {
      const std::optional<Fence> fence = arena->FenceForOthers();
      if (!fence) continue;
      if (fence->empty() || miss.pool.fences.CanWait(miss.stream)) {
        lenders.push_back(arena);
      } else {
        miss.pass.obstacle.Add(*fence);
      }
    }
  }
  return lenders;
}

bool AnAliasCanServe(const Miss& miss) {
  const Memory::Traits& traits = miss.pool.pages.traits();
  return traits.maps_pages && !miss.pass.arena->is_private() &&
         miss.request.alignment <= traits.granularity;
}

// Claims the parts, and makes the stream follow the work on them.
std::optional<Claims> Borrow(Miss& miss, const std::vector<FreePart>& parts) {
  Arena& own = *miss.pass.arena;
  std::optional<Claims> taken =
      Cache::Take(parts, miss.pass.arena_is_usable ? &own : nullptr);
  if (!taken) return std::nullopt;
  if (!miss.pool.fences.OrderAfter(miss.stream, taken->fence)) {
    miss.pass.obstacle.Add(taken->fence);
    return std::nullopt;
  }
  return taken;
}

// Maps new memory for the block, if no more than `room` is needed.
Result Grow(Miss& miss, uint64_t room, uint64_t unit) {
  Parts& pool = miss.pool;
  Arena& arena = *miss.pass.arena;
  const Request& request = miss.request;
  if (room == 0 || !miss.pass.arena_is_usable) return Outcome::kNotThisWay;
  if (!pool.pages.traits().maps_pages) {
    const uint64_t bytes =
        pool.Policy().FixedRegion(miss.PagesNeeded(), request.lane(), room);
    if (bytes > room) return Outcome::kNotThisWay;
    HEADROOM_RETURN_IF_ERROR(pool.pages.CheckRoom(bytes));
    HEADROOM_ASSIGN_OR_RETURN(
        Claim region, pool.cache.AddFixedRegion(arena, request.lane(), bytes));
    const Address at = RoundUp(region.range().address, request.alignment);
    return Place(miss, std::move(region), at);
  }
  std::optional<Arena::Gap> gap = arena.ClaimGap(request, unit);
  if (!gap) {
    if (miss.PagesNeeded() > room) return Outcome::kNotThisWay;
    HEADROOM_RETURN_IF_ERROR(pool.cache.AddAddresses(
        arena, request.lane(), miss.PagesNeeded(), pool.Policy()));
    return Outcome::kTryAgain;
  }
  if (gap->claim.range().size > room) return Outcome::kNotThisWay;
  HEADROOM_RETURN_IF_ERROR(pool.pages.CheckRoom(gap->claim.range().size));
  HEADROOM_ASSIGN_OR_RETURN(
      Claim filled, pool.cache.MapNewPages(std::move(gap->claim),
                                           gap->block.end(), pool.Policy()));
  return Place(miss, std::move(filled), gap->block.address);
}

absl::StatusOr<Claim> ClaimVacant(Miss& miss, uint64_t bytes) {
  Arena& arena = *miss.pass.arena;
  const Lane lane = miss.request.lane();
  while (true) {
    if (auto claim = arena.ClaimVacant(bytes, lane)) return *std::move(claim);
    HEADROOM_RETURN_IF_ERROR(
        miss.pool.cache.AddAddresses(arena, lane, bytes, miss.pool.Policy()));
  }
}

// The steps.

Result ReuseFinishedFrees(Miss& miss) {
  Parts& pool = miss.pool;
  pool.deferred.FreeFinished(miss.stream.id);
  pool.cache.Tidy();
  const absl::StatusOr<Arena*> arena = pool.arenas.Resolve(miss.stream);
  if (absl::IsResourceExhausted(arena.status())) return Outcome::kGiveUp;
  HEADROOM_ASSIGN_OR_RETURN(miss.pass.arena, arena);
  return PlaceInOwnArena(miss, miss.request.lane());
}

Result BoundUnrecordedFrees(Miss& miss) {
  return TryAgainIf(
      miss.host_waits.PlanForDevice(miss.pool.Policy().MostUnrecordedBytes()));
}

// Once aliases have proved dearer than cudaMalloc, does as that would.
Result GiveTheBlockOnePage(Miss& miss) {
  Parts& pool = miss.pool;
  const uint64_t bytes = miss.PagesNeeded();
  if (!AnAliasCanServe(miss) ||
      !pool.aliases.WantsSolitary(bytes, pool.Policy(),
                                  [&] { return CountAll(pool); })) {
    return Outcome::kNotThisWay;
  }
  pool.cache.Release(kMaxBytes);
  if (bytes > pool.Room()) return Outcome::kNotThisWay;
  HEADROOM_RETURN_IF_ERROR(pool.pages.CheckRoom(bytes));
  HEADROOM_ASSIGN_OR_RETURN(const Aliases::Run run,
                            pool.aliases.CreateSolitary(bytes));
  miss.block = pool.aliases.Place(run, {}, miss.request);
  return Outcome::kPlaced;
}

Result GrowWithRoomToSpare(Miss& miss) {
  Parts& pool = miss.pool;
  // At the limit, the last figure for free memory saves asking the driver.
  if (pool.ComfortableRoom() >= miss.PagesNeeded()) {
    HEADROOM_RETURN_IF_ERROR(pool.pages.AskFreeBytes().status());
  }
  return Grow(miss, pool.ComfortableRoom(), pool.Policy().SmallestPage());
}

// A request that cannot fit fails at once, and leaves the cache as it is.
Result GiveUpIfLiveBlocksLeaveNoRoom(Miss& miss) {
  Parts& pool = miss.pool;
  const uint64_t needed = LiveBytes(pool) + miss.request.size();
  if (needed > pool.Ceiling()) return Outcome::kGiveUp;
  const absl::Status room = pool.pages.CheckRoom(
      ExcessOver(needed, pool.pages.ledger().reserved_bytes));
  if (!absl::IsResourceExhausted(room)) HEADROOM_RETURN_IF_ERROR(room);
  miss.refusal.by_driver |= !room.ok();
  return room.ok() ? Outcome::kNotThisWay : Outcome::kGiveUp;
}

Result ReuseUnfinishedFrees(Miss& miss) {
  if (!miss.pool.fences.CanWait(miss.stream) ||
      !miss.pool.deferred.FreeEarly()) {
    return Outcome::kNotThisWay;
  }
  return PlaceInOwnArena(miss, miss.request.lane());
}

// A stream that keeps borrowing gets pages of its own, and so turns warm.
Result MovePagesToKeep(Miss& miss) {
  Parts& pool = miss.pool;
  Arena& own = *miss.pass.arena;
  const uint64_t bytes = miss.PagesNeeded();
  if (!pool.pages.traits().maps_pages || !pool.fences.CanWait(miss.stream) ||
      own.borrowings < pool.Policy().BorrowingsPerMove(bytes)) {
    return Outcome::kNotThisWay;
  }
  for (Arena* lender : Lenders(miss)) {
    if (lender == &own) continue;
    const std::vector<FreePart> parts = pool.cache.FreePagesOf(*lender, bytes);
    if (BytesIn(parts) < bytes) continue;
    std::optional<Claims> pages = Cache::Take(parts);
    if (!pages) continue;
    own.borrowings = 0;
    HEADROOM_ASSIGN_OR_RETURN(Claim gap, ClaimVacant(miss, BytesIn(parts)));
    HEADROOM_RETURN_IF_ERROR(
        pool.cache.MovePages(*std::move(pages), std::move(gap)));
    return Outcome::kTryAgain;
  }
  return Outcome::kNotThisWay;
}

// A borrowed block stays in the lender's addresses, and returns there.
Result BorrowAChunk(Miss& miss) {
  const Lane lane = miss.request.lane();
  const Lane other = lane == Lane::kLarge ? Lane::kSmall : Lane::kLarge;
  if (const Outcome own = PlaceInOwnArena(miss, other);
      own != Outcome::kNotThisWay) {
    return own;
  }
  for (const Lane from : {lane, other}) {
    for (Arena* lender : Lenders(miss)) {
      if (lender == miss.pass.arena) continue;
      std::optional<Claim> claim = lender->ClaimFit(miss.request, from);
      if (!claim) continue;
      const std::optional<Fence> fence = lender->FenceForOthers();
      if (!fence || !miss.pool.fences.OrderAfter(miss.stream, *fence)) {
        miss.pass.obstacle.Add(fence.value_or(Fence()));
        continue;
      }
      ++miss.pass.arena->borrowings;
      const Address at = claim->range().address;
      return Place(miss, *std::move(claim), at);
    }
  }
  return Outcome::kNotThisWay;
}

// Chunks that hold no page can number millions, and are never visited.
std::vector<FreePart> FreeChunksOfLenders(Miss& miss) {
  std::vector<FreePart> free;
  for (Arena* lender : Lenders(miss)) {
    lender->ListFree(miss.pool.pages.traits().granularity, free);
  }
  std::ranges::sort(free, {},
                    [](const FreePart& part) { return part.range.address; });
  return free;
}

Result ReuseAnAlias(Miss& miss) {
  Aliases& aliases = miss.pool.aliases;
  const auto run = aliases.FindRun(FreeChunksOfLenders(miss), miss.request);
  if (!run) return Outcome::kNotThisWay;
  std::optional<Claims> loans = Borrow(miss, run->parts);
  if (!loans) return Outcome::kNotThisWay;
  miss.block = aliases.Place(*run, std::move(loans->claims), miss.request);
  return Outcome::kPlaced;
}

// The driver is about to be called in any case, and others may have made room.
Result GrowIfRoomHasAppeared(Miss& miss) {
  const uint64_t before = miss.pool.ComfortableRoom();
  if (miss.pool.Room() == 0) return Outcome::kNotThisWay;
  HEADROOM_RETURN_IF_ERROR(miss.pool.pages.AskFreeBytes().status());
  if (miss.pool.ComfortableRoom() <= before) return Outcome::kNotThisWay;
  return GrowWithRoomToSpare(miss);
}

// Cached pages are used before the device's reserve, so new pages make up only
// what the cache lacks.
Result MakeAnAlias(Miss& miss) {
  Parts& pool = miss.pool;
  const uint64_t granularity = pool.pages.traits().granularity;
  if (!AnAliasCanServe(miss)) return Outcome::kNotThisWay;
  std::vector<FreePart> parts =
      pool.aliases.ChooseParts(FreeChunksOfLenders(miss), miss.request);
  if (const uint64_t lacking =
          RoundUp(miss.request.size() - BytesIn(parts), granularity)) {
    if (lacking > pool.Room() || !miss.pass.arena_is_usable) {
      return Outcome::kNotThisWay;
    }
    HEADROOM_RETURN_IF_ERROR(pool.pages.CheckRoom(lacking));
    HEADROOM_ASSIGN_OR_RETURN(Claim gap, ClaimVacant(miss, lacking));
    HEADROOM_RETURN_IF_ERROR(
        pool.cache.MapNewPages(std::move(gap), ~Address{0}, pool.Policy())
            .status());
    return Outcome::kTryAgain;
  }
  std::optional<Claims> loans = Borrow(miss, parts);
  if (!loans) return Outcome::kNotThisWay;
  HEADROOM_ASSIGN_OR_RETURN(const Aliases::Run run,
                            pool.aliases.Create(std::move(parts)));
  miss.block = pool.aliases.Place(run, std::move(loans->claims), miss.request);
  return Outcome::kPlaced;
}

Result GrowIntoTheReserve(Miss& miss) {
  return Grow(miss, miss.pool.Room(), miss.pool.pages.traits().granularity);
}

// For what an alias cannot serve: a graph, a fixed region, a vast alignment.
// Memory that is only busy is better waited for, and then used as it is.
Result TradeCachedPagesForNew(Miss& miss) {
  Parts& pool = miss.pool;
  if (!miss.pass.obstacle.empty() && !miss.host_waits.any_made()) {
    return Outcome::kNotThisWay;
  }
  uint64_t cached = pool.cache.leaving_bytes();
  for (Arena* arena : pool.arenas.all()) {
    cached += BytesIn(pool.cache.FreePagesOf(*arena));
  }
  const uint64_t needed = miss.PagesNeeded();
  if (cached == 0 || needed > cached + pool.Room()) return Outcome::kNotThisWay;
  HEADROOM_RETURN_IF_ERROR(pool.pages.CheckRoom(ExcessOver(needed, cached)));
  const uint64_t doubt =
      miss.refusal.by_driver ? pool.pages.traits().free_bytes_error : 0;
  const uint64_t room =
      std::min(pool.Room(), ExcessOver(pool.pages.free_bytes(), doubt));
  const uint64_t excess = ExcessOver(needed, room + pool.cache.leaving_bytes());
  const uint64_t before = pool.pages.ledger().reserved_bytes;
  pool.cache.Release(excess);
  return TryAgainIf(pool.pages.ledger().reserved_bytes < before);
}

Result WaitOnTheHost(Miss& miss) {
  const bool planned = miss.host_waits.PlanFor(miss.pass.obstacle);
  miss.refusal.by_queued_work = !miss.pass.obstacle.empty();
  return TryAgainIf(planned);
}

constexpr std::array kSteps = {
    ReuseFinishedFrees,
    BoundUnrecordedFrees,
    GiveTheBlockOnePage,
    GrowWithRoomToSpare,
    // From here on the pool is at its limit.
    GiveUpIfLiveBlocksLeaveNoRoom,
    ReuseUnfinishedFrees,
    MovePagesToKeep,
    BorrowAChunk,
    ReuseAnAlias,
    GrowIfRoomHasAppeared,
    MakeAnAlias,
    GrowIntoTheReserve,
    TradeCachedPagesForNew,
    WaitOnTheHost,
};

Result RunSteps(Miss& miss) {
  const Hold hold(miss.pool.mutex);
  miss.pass = {};
  for (const auto step : kSteps) {
    const Result result = step(miss);
    if (absl::IsResourceExhausted(result.status())) {
      miss.refusal.by_driver = true;
    } else if (!result.ok() || *result != Outcome::kNotThisWay) {
      return result;
    }
  }
  return Outcome::kGiveUp;
}

}  // namespace

absl::Status Miss::Run() {
  // Each pass that needs no wait has made progress, unless threads compete.
  constexpr int kMostPasses = 64;
  for (int passes = 0; passes < kMostPasses;) {
    HEADROOM_ASSIGN_OR_RETURN(const Outcome outcome, RunSteps(*this));
    if (outcome != Outcome::kTryAgain) break;
    HEADROOM_RETURN_IF_ERROR(pool.fences.streams().Health());
    if (!host_waits.MakePlanned()) ++passes;
  }
  return absl::OkStatus();
}

}  // namespace headroom
