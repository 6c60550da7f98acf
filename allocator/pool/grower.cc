#include "allocator/pool/grower.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/core/window.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/evictor.h"
#include "allocator/pool/holdings.h"
#include "allocator/pool/page_policy.h"
#include "headroom/bytes.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// A backend that is out of memory only closes one way of getting the block.
Placed NullIfNoRoom(const absl::Status& status) {
  if (absl::IsResourceExhausted(status)) return nullptr;
  return status;
}

}  // namespace

Placed Grower::Grow(Arena& arena, const Request& request, const Budget& budget,
                    uint64_t ceiling) {
  const uint64_t room = RoomBelow(ceiling);
  if (room == 0) return nullptr;
  if (!holdings_.traits().maps_pages) return GrowByRegion(arena, request, room);
  const absl::StatusOr<Site> site =
      ClaimSite(arena, request, budget, PagePolicy::kLargestPage, 0);
  if (!site.ok()) return NullIfNoRoom(site.status());
  if (site->needed > room) {
    Abandon(*site);
    return nullptr;
  }
  return Build(*site, request, {}, budget, ceiling);
}

Placed Grower::GrowByRegion(Arena& arena, const Request& request,
                            uint64_t room) {
  const uint64_t granularity = holdings_.traits().granularity;
  const uint64_t least =
      RoundUp(request.size() + request.alignment - kQuantum, granularity);
  if (least > room) return nullptr;
  // A region returns only when all of it is free, so it stays close to its
  // first block's size, short of making a driver call for every few blocks.
  const uint64_t usual = request.lane() == Lane::kSmall ? 2 * kMiB : 32 * kMiB;
  const uint64_t bytes =
      std::max(least, RoundDown(std::min(usual, room / 16), granularity));
  const absl::StatusOr<Chunk*> region =
      holdings_.AllocateRegion(arena, request.lane(), bytes);
  if (!region.ok()) return NullIfNoRoom(region.status());
  const Hold hold(arena.lock);
  const Address at = RoundUp((*region)->address, request.alignment);
  arena.heap.PlaceAt(arena.heap.MakeFree(*region), at, request);
  return ToPointer(at);
}

Placed Grower::Remap(const Caller& caller, const Request& request,
                     const Budget& budget) {
  if (!holdings_.traits().maps_pages) return nullptr;
  // Pages cannot be cut, so the last may overshoot the block.
  const absl::StatusOr<Site> site =
      ClaimSite(*caller.arena, request, budget, PagePolicy::kLargestPage,
                PagePolicy::kLargestPage);
  if (!site.ok()) return NullIfNoRoom(site.status());

  std::vector<Eviction> evictions =
      Gather(caller, ExcessOver(site->needed, RoomBelow(budget.soft)));
  uint64_t gathered = 0;
  for (const Eviction& eviction : evictions) gathered += eviction.bytes;
  if (gathered + RoomBelow(budget.hard) < site->needed) {
    for (const Eviction& eviction : evictions) Evictor::Cancel(eviction);
    Abandon(*site);
    return nullptr;
  }

  std::vector<PageRef> pages;
  for (Eviction& eviction : evictions) {
    for (const Chunk* chunk : eviction.chunks) {
      for (PageRef& page : holdings_.PagesIn(chunk->range())) {
        // Memory is short, so a coarse page that is idle is traded for fine
        // ones.
        if (!eviction.work.empty() || page->size <= PolicyFor(budget).fine()) {
          pages.push_back(std::move(page));
        }
      }
    }
    evictor_.Retire(std::move(eviction));
  }
  remapped_bytes_ += gathered;
  evictor_.Reap();
  return Build(*site, request, std::move(pages), budget, budget.hard);
}

std::vector<Eviction> Grower::Gather(const Caller& caller, uint64_t bytes) {
  std::vector<Eviction> evictions;
  const auto take_from = [&](Arena& donor) {
    Eviction eviction = evictor_.Claim(donor, bytes);
    const bool usable = &donor == caller.arena || eviction.work.empty() ||
                        (ordering_.OrderAfter(caller, eviction.work) &&
                         arenas_.AfterWaiting(caller).ok());
    if (!usable) return Evictor::Cancel(eviction);
    bytes = ExcessOver(bytes, eviction.bytes);
    evictions.push_back(std::move(eviction));
  };
  take_from(*caller.arena);
  for (Arena* donor : arenas_.all()) {
    if (bytes > 0 && donor != caller.arena) take_from(*donor);
  }
  return evictions;
}

absl::StatusOr<Grower::Site> Grower::ClaimSite(Arena& arena,
                                               const Request& request,
                                               const Budget& budget,
                                               uint64_t spare, uint64_t slack) {
  const uint64_t granularity = holdings_.traits().granularity;
  while (true) {
    {
      const Hold hold(arena.lock);
      Heap& heap = arena.heap;
      if (const std::optional<Window> window =
              FindWindow(heap, request, granularity, slack)) {
        Site site = {&arena, window->block.address, window->gap.size};
        Chunk* vacant = window->vacant;
        for (Chunk* flank : {vacant->below, vacant->above}) {
          if (flank->address < window->block.end() &&
              window->block.address < flank->end()) {
            site.flanks.push_back(heap.Claim(flank, flank->range()));
          }
        }
        site.gap = heap.Claim(
            vacant,
            Range::Between(window->gap.address,
                           std::min(vacant->end(), window->gap.end() + spare)));
        return site;
      }
    }
    // Addresses cost nothing. With twice the memory's worth, blocks rarely run
    // out of places to go.
    const uint64_t least =
        RoundUp(request.size() + request.alignment + slack, granularity) * 17 /
        16;
    const uint64_t wanted = request.lane() == Lane::kSmall
                                ? std::max(kGiB, budget.hard / 16)
                                : 2 * budget.hard;
    HEADROOM_RETURN_IF_ERROR(
        AddAddresses(arena, request.lane(), least, wanted));
  }
}

absl::Status Grower::AddAddresses(Arena& arena, Lane lane, uint64_t least,
                                  uint64_t wanted) {
  // Some systems refuse large reservations, so the wish shrinks until it is
  // met.
  for (uint64_t bytes = std::max(least, wanted);;
       bytes = std::max(least, bytes / 4)) {
    const absl::StatusOr<Chunk*> region = holdings_.ReserveRegion(
        arena, lane, RoundUp(bytes, holdings_.traits().granularity));
    if (region.ok()) {
      const Hold hold(arena.lock);
      arena.heap.MakeVacant(*region);
      return absl::OkStatus();
    }
    if (bytes == least || !absl::IsResourceExhausted(region.status())) {
      return region.status();
    }
  }
}

void Grower::Abandon(const Site& site) {
  const Hold hold(site.arena->lock);
  for (Chunk* flank : site.flanks) site.arena->heap.MakeFree(flank);
  if (site.gap != nullptr) site.arena->heap.MakeVacant(site.gap);
}

Placed Grower::Build(const Site& site, const Request& request,
                     std::vector<PageRef> pages, const Budget& budget,
                     uint64_t ceiling) {
  Arena& arena = *site.arena;
  uint64_t mapped = 0;
  const absl::Status status =
      MapGap(site, std::move(pages), budget, ceiling, mapped);
  if (!status.ok()) {
    // No work has seen the new mappings, so they can go at once.
    Abandon({.arena = &arena, .flanks = site.flanks});
    evictor_.Retire({.arena = &arena, .chunks = {site.gap}});
    evictor_.Reap();
    return NullIfNoRoom(status);
  }
  arena.borrowings = 0;
  holdings_.ReleaseUnusedPages();

  const Hold hold(arena.lock);
  Heap& heap = arena.heap;
  if (mapped < site.gap->size) heap.MakeVacant(heap.Split(site.gap, mapped));
  for (Chunk* flank : site.flanks) heap.MakeFree(flank);
  heap.PlaceAt(heap.MakeFree(site.gap), site.block, request);
  return ToPointer(site.block);
}

absl::Status Grower::MapGap(const Site& site, std::vector<PageRef> pages,
                            const Budget& budget, uint64_t ceiling,
                            uint64_t& mapped) {
  const Range gap = site.gap->range();
  const Lane lane = site.gap->lane;
  const PagePolicy policy = PolicyFor(budget);
  while (mapped < site.needed) {
    PageRef page;
    if (!pages.empty()) {
      page = std::move(pages.back());
      pages.pop_back();
    } else {
      const uint64_t room = RoomBelow(ceiling);
      if (room == 0) return absl::ResourceExhaustedError("over budget");
      const uint64_t usual = policy.PageSize(lane, RoomBelow(budget.hard),
                                             site.arena->small_bytes);
      HEADROOM_ASSIGN_OR_RETURN(
          page,
          holdings_.CreatePage(std::min({usual, gap.size - mapped, room})));
    }
    const uint64_t size = page->size;
    HEADROOM_RETURN_IF_ERROR(
        holdings_.Map(gap.address + mapped, std::move(page)));
    mapped += size;
  }
  if (lane == Lane::kSmall) site.arena->small_bytes += mapped;
  return holdings_.GrantAccess({gap.address, mapped});
}

}  // namespace headroom
