// Reading a pool: statistics, snapshots, failures, leaks and invariants.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <string>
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
#include "allocator/pool/pool.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/options.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "headroom/statistics.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

constexpr size_t kOwnersInFailure = 3;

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
void AppendRegions(Arena& arena, std::vector<Snapshot::Region>& regions) {
  bool in_region = false;
  const Hold hold(arena.lock);
  arena.heap.ForEachChunk([&](const Chunk& chunk) {
    const std::optional<Snapshot::State> state = VisibleState(chunk);
    const bool continues = std::exchange(in_region, state.has_value());
    if (!state) return;
    if (!continues) {
      regions.push_back(
          {.address = chunk.address,
           .stream = arena.stream.is_legacy() ? 0 : arena.stream.value(),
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

}  // namespace

uint64_t Pool::LiveBytes() {
  uint64_t bytes = 0;
  for (Arena* arena : arenas_.all()) {
    const Hold hold(arena->lock);
    bytes += arena->heap.counters().live_bytes;
  }
  return bytes;
}

Statistics Pool::CountAll() {
  const Holdings::Ledger& ledger = holdings_.ledger();
  Statistics s = {
      .limit_bytes = limit_,
      .reserved_bytes = ledger.reserved_bytes,
      .graph_bytes = deferred_.GraphBytes(),
      .physical_handles = ledger.handles,
      .peak_reserved_bytes = ledger.peak_reserved_bytes,
      .failures = failures_,
      .driver_calls = ledger.driver_calls,
      .remapped_bytes = grower_.remapped_bytes(),
      .stream_waits = ordering_.stream_waits(),
      .synchronizations = ordering_.synchronizations(),
      .driver_microseconds = static_cast<uint64_t>(ledger.driver_microseconds)};
  for (Arena* arena : arenas_.all()) {
    const Hold hold(arena->lock);
    const Heap::Counters counters = arena->heap.counters();
    s.in_use_bytes += counters.live_bytes;
    s.peak_in_use_bytes += counters.peak_live_bytes;
    s.allocations += counters.allocations;
    s.live_blocks += arena->heap.live_blocks();
    (arena->is_private() ? s.graph_bytes : s.cached_bytes) +=
        arena->heap.free_bytes();
  }
  s.peak_in_use_bytes = std::min(s.peak_in_use_bytes, s.peak_reserved_bytes);
  // Deferred frees, and pages on their way out.
  s.pending_bytes = ExcessOver(s.reserved_bytes,
                               s.in_use_bytes + s.cached_bytes + s.graph_bytes);
  return s;
}

Statistics Pool::GetStatistics() {
  if (forked()) return {};
  const Hold hold(mutex_);
  return CountAll();
}

void Pool::ResetPeaks() {
  if (forked()) return;
  const Hold hold(mutex_);
  holdings_.ResetPeak();
  for (Arena* arena : arenas_.all()) {
    const Hold hold_arena(arena->lock);
    arena->heap.ResetPeak();
  }
}

std::optional<OutOfMemory> Pool::LastFailure() {
  if (forked()) return std::nullopt;
  const Hold hold(mutex_);
  return last_failure_;
}

Snapshot Pool::TakeSnapshot() {
  Snapshot snapshot = {.backend = BackendName(options_.backend),
                       .device = options_.device};
  if (forked()) return snapshot;
  {
    const Hold hold(mutex_);
    snapshot.statistics = CountAll();
    for (Arena* arena : arenas_.all()) AppendRegions(*arena, snapshot.regions);
  }
  std::ranges::sort(snapshot.regions, {}, &Snapshot::Region::address);
  NameOwners(snapshot);
  return snapshot;
}

Snapshot Pool::DescribeFailure(const Request& request) {
  Snapshot snapshot = TakeSnapshot();
  const Statistics& s = snapshot.statistics;
  const Memory::Traits& traits = holdings_.traits();
  OutOfMemory failure = {.backend = snapshot.backend,
                         .device = snapshot.device,
                         .remaps = traits.maps_pages,
                         .tag = OwnerName(request.owner),
                         .requested_bytes = request.bytes,
                         .limit_bytes = s.limit_bytes,
                         .capacity_bytes = traits.capacity,
                         .reserved_bytes = s.reserved_bytes,
                         .in_use_bytes = s.in_use_bytes,
                         .cached_bytes = s.cached_bytes,
                         .pending_bytes = s.pending_bytes,
                         .graph_bytes = s.graph_bytes,
                         .largest_free_bytes = snapshot.LargestFreeChunk(),
                         .largest_owners = snapshot.OwnersBySize()};
  if (failure.largest_owners.size() > kOwnersInFailure) {
    failure.largest_owners.resize(kOwnersInFailure);
  }
  {
    const Hold hold(mutex_);
    failure.device_free_bytes = backend_.memory->FreeBytes().value_or(0);
  }
  const Diagnosis diagnosis = Diagnose(failure.Figures());
  failure.cause = diagnosis.cause;
  failure.shortfall_bytes = diagnosis.shortfall.value_or(0);
  if (failure.shortfall_bytes == 0) {
    // The bytes were there but of no use, so the block needs pages of its own.
    const uint64_t room = std::min(ExcessOver(s.limit_bytes, s.reserved_bytes),
                                   failure.device_free_bytes);
    failure.shortfall_bytes = std::max<uint64_t>(
        ExcessOver(RoundUp(request.bytes, traits.granularity), room), 1);
  }
  snapshot.failure = std::move(failure);
  return snapshot;
}

void Pool::ReportLeaks() {
  if (!options_.leak_report || leaks_reported_.exchange(true)) return;
  const Snapshot snapshot = TakeSnapshot();
  if (snapshot.statistics.live_blocks == 0) return;
  std::string report = absl::StrFormat(
      "headroom: %s never freed on %s device %d\n  %11s %8s  %s\n",
      FormatBytes(snapshot.statistics.in_use_bytes), snapshot.backend,
      snapshot.device, "bytes", "blocks", "owner");
  for (const OwnerUsage& owner : snapshot.OwnersBySize()) {
    absl::StrAppendFormat(&report, "  %11s %8d  %s\n", FormatBytes(owner.bytes),
                          owner.blocks, PrintableOwner(owner.name));
  }
  std::fputs(report.c_str(), stderr);
}

absl::Status Pool::CheckInvariants() {
  if (forked()) return Health();
  const Hold hold(mutex_);
  uint64_t backed = 0;
  for (Arena* arena : arenas_.all()) {
    const Hold hold_arena(arena->lock);
    HEADROOM_RETURN_IF_ERROR(arena->heap.Check());
    backed += arena->heap.counters().backed_bytes;
    absl::Status status;
    arena->heap.ForEachChunk([&, idle = evictor_.idle()](const Chunk& chunk) {
      if (chunk.state == Chunk::State::kClaimed && !idle) return;
      if (chunk.state == Chunk::State::kClaimed ||
          holdings_.BackedBytesIn(chunk.range()) !=
              (VisibleState(chunk) ? chunk.size : 0)) {
        status.Update(absl::InternalError(absl::StrFormat(
            "corrupt pool: chunk %#x disagrees with the page table",
            chunk.address)));
      }
    });
    HEADROOM_RETURN_IF_ERROR(status);
  }
  const uint64_t reserved = holdings_.ledger().reserved_bytes;
  if (backed + holdings_.UnusedBytes() > reserved ||
      (evictor_.idle() && backed + holdings_.UnusedBytes() != reserved)) {
    return absl::InternalError(absl::StrFormat(
        "corrupt pool: %d bytes in chunks, but %d reserved", backed, reserved));
  }
  if (reserved > limit_ && !Detoured(kOverLimit)) {
    return absl::InternalError("corrupt pool: the limit is exceeded");
  }
  return absl::OkStatus();
}

}  // namespace headroom
