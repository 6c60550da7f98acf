#include "allocator/pool/inspect.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/owners.h"
#include "allocator/pool/parts.h"
#include "allocator/report/arithmetic.h"
#include "headroom/diagnosis.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

constexpr size_t kOwnersInFailure = 3;

template <typename Visit>
void ForEachHeap(Parts& pool, Visit visit) {
  const auto inspect = [&](Arena& arena) {
    arena.Inspect([&](Heap& heap) { visit(arena, heap); });
  };
  for (Arena* arena : pool.arenas.all()) inspect(*arena);
  inspect(pool.aliases.arena());
}

std::optional<Snapshot::State> VisibleState(const Chunk& chunk) {
  switch (chunk.state) {
    case Chunk::State::kLive:
      return Snapshot::State::kLive;
    case Chunk::State::kFree:
      return Snapshot::State::kFree;
    case Chunk::State::kPending:
      return Snapshot::State::kPending;
    default:
      return std::nullopt;
  }
}

// Owners are left as process-wide ids.
void AppendRegions(const Arena& arena, const Heap& heap,
                   std::vector<Snapshot::Region>& regions) {
  bool in_region = false;
  heap.ForEachChunk([&](const Chunk& chunk) {
    const std::optional<Snapshot::State> state = VisibleState(chunk);
    const bool continues = std::exchange(in_region, state.has_value());
    if (!state) return;
    if (!continues) {
      regions.push_back(
          {.address = chunk.address,
           .stream = arena.stream().is_legacy() ? 0 : arena.stream().value(),
           .small = chunk.lane == Lane::kSmall,
           .graph = arena.is_private()});
    }
    regions.back().size += chunk.size;
    regions.back().chunks.push_back(
        {.address = chunk.address,
         .size = chunk.size,
         .requested = chunk.is_free() ? 0 : chunk.requested(),
         .owner = chunk.is_free() ? 0 : chunk.owner,
         .state = *state});
  });
}

// Turns ids into indices of `snapshot.owners`. Stacks that read alike are one.
void NameOwners(Snapshot& snapshot) {
  absl::flat_hash_map<OwnerId, uint32_t> by_id;
  absl::flat_hash_map<std::string, uint32_t> by_name = {{"", 0}};
  for (Snapshot::Region& region : snapshot.regions) {
    for (Snapshot::Chunk& chunk : region.chunks) {
      const auto [known, new_id] = by_id.try_emplace(chunk.owner);
      if (new_id) {
        const auto [named, new_name] =
            by_name.try_emplace(OwnerName(chunk.owner), by_name.size());
        if (new_name) snapshot.owners.push_back(named->first);
        known->second = named->second;
      }
      chunk.owner = known->second;
    }
  }
}

// Whole free pages count as pending where queued work kept them from use.
void CountFreePages(Parts& pool, Refusal refusal, OutOfMemory& failure) {
  for (Arena* arena : pool.arenas.all()) {
    const uint64_t bytes =
        std::min(BytesIn(pool.cache.FreePagesOf(*arena)), failure.cached_bytes);
    if (bytes == 0) continue;
    const std::optional<Fence> fence = arena->FenceForOthers();
    if (fence && (fence->empty() || !refusal.by_queued_work)) {
      failure.whole_page_bytes += bytes;
    } else {
      failure.cached_bytes -= bytes;
      failure.pending_bytes += bytes;
    }
  }
}

}  // namespace

uint64_t LiveBytes(Parts& pool) {
  uint64_t bytes = 0;
  ForEachHeap(pool,
              [&](Arena&, Heap& heap) { bytes += heap.counters().live_bytes; });
  return bytes;
}

Statistics CountAll(Parts& pool) {
  const PageTable::Ledger& ledger = pool.pages.ledger();
  Statistics s = {
      .limit_bytes = pool.limit,
      .reserved_bytes = ledger.reserved_bytes,
      .graph_bytes = pool.deferred.BlockedBytes().by_graphs,
      .physical_handles = ledger.pages,
      .peak_in_use_bytes = pool.meter.peak_bytes(),
      .peak_reserved_bytes = ledger.peak_reserved_bytes,
      .failures = pool.failures,
      .driver_calls = ledger.driver_calls,
      .remapped_bytes = ledger.remapped_bytes,
      .stream_waits = pool.fences.stream_waits(),
      .synchronizations = pool.fences.host_waits(),
      .driver_microseconds = static_cast<uint64_t>(ledger.driver_microseconds)};
  ForEachHeap(pool, [&](Arena& arena, Heap& heap) {
    s.in_use_bytes += heap.counters().live_bytes;
    s.allocations += heap.counters().allocations;
    s.live_blocks += heap.live_blocks();
    (arena.is_private() ? s.graph_bytes : s.cached_bytes) += heap.free_bytes();
  });
  // Arenas are counted one after another, while other threads go on.
  s.peak_in_use_bytes = std::min(s.peak_in_use_bytes, s.peak_reserved_bytes);
  // Deferred frees, and pages on their way out.
  s.pending_bytes = ExcessOver(s.reserved_bytes,
                               s.in_use_bytes + s.cached_bytes + s.graph_bytes);
  return s;
}

std::vector<OwnerStatistics> UsageByOwner(Parts& pool) {
  const std::vector<UsageMeter::Usage> by_id = pool.meter.ByOwner();
  // Stacks that read alike are one owner.
  std::map<std::string, OwnerStatistics> by_name;
  for (OwnerId id = 0; id < by_id.size(); ++id) {
    if (by_id[id].peak_bytes == 0) continue;
    OwnerStatistics& usage = by_name[OwnerName(id)];
    usage.bytes += by_id[id].bytes;
    usage.blocks += by_id[id].blocks;
    usage.peak_bytes += by_id[id].peak_bytes;
  }
  std::vector<OwnerStatistics> owners;
  for (auto& [name, usage] : by_name) {
    usage.name = name;
    owners.push_back(std::move(usage));
  }
  std::ranges::sort(owners, [](const OwnerUsage& a, const OwnerUsage& b) {
    return std::tie(b.bytes, a.name) < std::tie(a.bytes, b.name);
  });
  return owners;
}

Snapshot TakeSnapshot(Parts& pool) {
  Snapshot snapshot = {.backend = BackendName(pool.options.backend),
                       .device = pool.options.device};
  {
    const Hold hold(pool.mutex);
    snapshot.statistics = CountAll(pool);
    ForEachHeap(pool, [&](Arena& arena, Heap& heap) {
      AppendRegions(arena, heap, snapshot.regions);
    });
  }
  std::ranges::sort(snapshot.regions, {}, &Snapshot::Region::address);
  NameOwners(snapshot);
  return snapshot;
}

OutOfMemory DescribeFailure(Parts& pool, const Request& request,
                            Refusal refusal) {
  const Memory::Traits& traits = pool.pages.traits();
  OutOfMemory failure = {.backend = BackendName(pool.options.backend),
                         .device = pool.options.device,
                         .remaps = traits.maps_pages,
                         .tag = OwnerName(request.owner),
                         .requested_bytes = request.bytes,
                         .capacity_bytes = traits.capacity};
  for (const OwnerUsage& owner : UsageByOwner(pool)) {
    if (owner.blocks == 0) break;
    failure.largest_owners.push_back(owner);
    if (failure.largest_owners.size() == kOwnersInFailure) break;
  }

  const Hold hold(pool.mutex);
  const Statistics s = CountAll(pool);
  failure.limit_bytes = s.limit_bytes;
  failure.device_free_bytes = pool.pages.AskFreeBytes().value_or(0);
  failure.reserved_bytes = s.reserved_bytes;
  failure.in_use_bytes = s.in_use_bytes;
  failure.cached_bytes = s.cached_bytes;
  failure.pending_bytes = s.pending_bytes;
  failure.graph_bytes = s.graph_bytes;
  ForEachHeap(pool, [&](Arena&, Heap& heap) {
    failure.largest_free_bytes =
        std::max(failure.largest_free_bytes, heap.LargestFreeChunk());
  });
  CountFreePages(pool, refusal, failure);

  // With this much more, the block gets pages of its own.
  const uint64_t own_pages = PagesFor(request, traits);
  const uint64_t held =
      Sum(ExcessOver(s.reserved_bytes, failure.whole_page_bytes), own_pages);
  const uint64_t growth = ExcessOver(held, s.reserved_bytes);
  const bool refused_with_room = refusal.by_driver && held <= s.limit_bytes &&
                                 growth <= failure.device_free_bytes;
  const uint64_t doubt = held <= s.limit_bytes ? traits.free_bytes_error : 0;
  failure.shortfall_bytes = std::max(
      {ExcessOver(held, s.limit_bytes),
       ExcessOver(Sum(growth, doubt), failure.device_free_bytes), uint64_t{1}});
  if (refused_with_room) failure.cause = Cause::kRefusedWithRoom;
  failure.cause = Diagnose(failure.Figures()).cause;
  return failure;
}

absl::Status CheckInvariants(Parts& pool) {
  absl::Status status;
  uint64_t backed = 0;
  ForEachHeap(pool, [&](Arena&, Heap& heap) {
    status.Update(heap.Check());
    backed += heap.counters().backed_bytes;
    heap.ForEachChunk([&](const Chunk& chunk) {
      const bool vacant = chunk.state == Chunk::State::kVacant;
      if (vacant ? pool.pages.IsMapped({chunk.address, 1})
                 : VisibleState(chunk) && !pool.pages.IsMapped(chunk.range())) {
        status.Update(absl::InternalError(absl::StrFormat(
            "corrupt pool: chunk %#x disagrees with the page table",
            chunk.address)));
      }
    });
  });
  HEADROOM_RETURN_IF_ERROR(status);
  const uint64_t reserved = pool.pages.ledger().reserved_bytes;
  if (backed > reserved) {
    return absl::InternalError(absl::StrFormat(
        "corrupt pool: %d bytes in chunks, but %d reserved", backed, reserved));
  }
  return absl::OkStatus();
}

}  // namespace headroom
