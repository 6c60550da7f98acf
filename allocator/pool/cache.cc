#include "allocator/pool/cache.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/growth_policy.h"
#include "headroom/status_macros.h"

namespace headroom {

absl::Status Cache::AddAddresses(Arena& arena, Lane lane, uint64_t least,
                                 const GrowthPolicy& policy) {
  const uint64_t granularity = pages_.traits().granularity;
  least = RoundUp(least, granularity);
  uint64_t bytes = policy.Reservation(least, arena.Inspect([&](Heap& heap) {
    return heap.address_bytes(lane);
  }));
  absl::StatusOr<Range> range = pages_.Reserve(bytes, arena);
  // Some systems refuse large reservations, so the wish shrinks until it is
  // met.
  while (absl::IsResourceExhausted(range.status()) && bytes > least) {
    bytes = std::max(least, RoundUp(bytes / 4, granularity));
    if (bytes == least) aliases_.Prune(0);
    range = pages_.Reserve(bytes, arena);
  }
  if (range.ok()) arena.AddRegion(*range, lane);
  return range.status();
}

absl::StatusOr<Claim> Cache::AddFixedRegion(Arena& arena, Lane lane,
                                            uint64_t bytes) {
  HEADROOM_ASSIGN_OR_RETURN(const Range range,
                            pages_.AllocateRegion(bytes, arena));
  absl::Cleanup undo = [&] {
    if (pages_.Release(range)) pages_.Unreserve(range);
  };
  Claim region = arena.AddRegion(range, lane);
  std::move(undo).Cancel();
  return Claim(region.Keep(), Chunk::State::kFree);
}

absl::StatusOr<Claim> Cache::Fill(Claim gap,
                                  absl::FunctionRef<absl::Status()> map) {
  // No work has seen the new mappings, so they can go without a fence.
  List entry = {{.moved = true}};
  absl::Cleanup undo = [&] { Retire(std::move(gap), entry); };
  HEADROOM_RETURN_IF_ERROR(map());
  HEADROOM_RETURN_IF_ERROR(pages_.GrantAccess(gap.range()));
  std::move(undo).Cancel();
  return Claim(gap.Keep(), Chunk::State::kFree);
}

absl::StatusOr<Claim> Cache::MapNewPages(Claim gap, Address block_end,
                                         const GrowthPolicy& policy) {
  const Range range = gap.range();
  absl::StatusOr<Claim> filled = Fill(std::move(gap), [&]() -> absl::Status {
    for (Range page = {range.address}; page.end() < range.end();) {
      page = {page.end(), policy.PageAt(page.end(), range.end(), block_end)};
      HEADROOM_RETURN_IF_ERROR(pages_.MapNewPage(page));
    }
    return absl::OkStatus();
  });
  if (!filled.ok()) DropFinished();
  return filled;
}

absl::Status Cache::MovePages(Claims pages, Claim gap) {
  List entries(pages.claims.size(), {.fence = pages.fence, .moved = true});
  Address at = gap.range().address;
  const auto map_again = [&]() -> absl::Status {
    for (const Claim& claim : pages.claims) {
      HEADROOM_RETURN_IF_ERROR(pages_.MapAgain(at, claim.range()));
      at += claim.range().size;
    }
    return absl::OkStatus();
  };
  HEADROOM_ASSIGN_OR_RETURN(Claim filled, Fill(std::move(gap), map_again));
  for (Claim& claim : pages.claims) Retire(std::move(claim), entries);
  const auto [arena, chunk] = filled.Keep();
  arena->FreeEarly(chunk, pages.fence);
  return absl::OkStatus();
}

std::vector<FreePart> Cache::FreePagesOf(Arena& arena, uint64_t bytes) {
  std::vector<FreePart> chunks;
  std::vector<FreePart> parts;
  if (arena.is_private()) return parts;
  arena.ListFree(pages_.traits().granularity, chunks);
  for (FreePart part : chunks) {
    part.range = pages_.PagesInside(part.range);
    if (bytes == 0 || part.range.size == 0) continue;
    if (part.range.size > bytes) {
      part.range = pages_.PagesAround({part.range.end() - bytes, bytes});
    }
    bytes = ExcessOver(bytes, parts.emplace_back(part).range.size);
  }
  return parts;
}

std::optional<Claims> Cache::Take(std::span<const FreePart> parts,
                                  const Arena* own) {
  // A claim leaves a chunk's record with what is below it, so from the top.
  std::vector<FreePart> descending(parts.begin(), parts.end());
  std::ranges::sort(descending, std::greater(),
                    [](const FreePart& part) { return part.range.address; });
  Claims taken;
  taken.claims.reserve(parts.size());
  std::vector<Arena*> lenders;
  for (const FreePart& part : descending) {
    std::optional<Claim> claim = part.arena->ClaimPart(part);
    if (!claim) return std::nullopt;
    taken.claims.push_back(*std::move(claim));
    if (part.arena != own && std::ranges::count(lenders, part.arena) == 0) {
      lenders.push_back(part.arena);
    }
  }
  // Asked after the claims, so that it covers every free that fed them.
  for (Arena* lender : lenders) {
    const std::optional<Fence> fence = lender->FenceForOthers();
    if (!fence) return std::nullopt;
    taken.fence.Add(*fence);
  }
  return taken;
}

void Cache::Release(Arena& arena, uint64_t bytes) {
  std::optional<Claims> taken = Take(FreePagesOf(arena, bytes));
  if (!taken) return;
  List entries(taken->claims.size(), {.fence = taken->fence});
  for (Claim& claim : taken->claims) Retire(std::move(claim), entries);
}

uint64_t Cache::Release(uint64_t bytes) {
  const uint64_t before = leaving_bytes_;
  for (const bool only_idle : {true, false}) {
    for (Arena* arena : arenas_.all()) {
      const uint64_t left = ExcessOver(bytes, leaving_bytes_ - before);
      if (left == 0 || FreePagesOf(*arena, 1).empty()) continue;
      const std::optional<Fence> fence = arena->FenceForOthers();
      if (fence && (fence->empty() || !only_idle)) Release(*arena, left);
    }
  }
  const uint64_t found = leaving_bytes_ - before;
  DropFinished();
  return found;
}

// Takes the first of `entry`, which was made earlier so that this cannot throw.
void Cache::Retire(Claim claim, List& entry) {
  aliases_.Forget(claim.range());
  if (!entry.front().moved) leaving_bytes_ += claim.range().size;
  entry.front().held = claim.Keep();
  unqueued_.splice(unqueued_.end(), entry, entry.begin());
}

void Cache::DropFinished() {
  while (!unqueued_.empty()) leaving_.Push(unqueued_, unqueued_.begin());
  leaving_.PopFinished([&](const Leaving& entry) {
    const Range range = entry.held.chunk->range();
    if (!(entry.moved ? pages_.Unmap(range) : pages_.Release(range))) {
      return false;
    }
    if (!entry.moved) leaving_bytes_ -= range.size;
    if (const auto region = entry.held.arena->MakeVacant(entry.held.chunk)) {
      pages_.Unreserve(*region);
    }
    return true;
  });
  pages_.ReleaseUnmapped();
}

void Cache::Tidy() {
  for (Arena* arena : arenas_.all()) {
    if (arena->capture_id() != 0 && !arena->is_private()) {
      Release(*arena, kMaxBytes);
    }
  }
  DropFinished();
  aliases_.Prune(kMaxBytes);
}

}  // namespace headroom
