#include "tools/model/history.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <limits>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "headroom/snapshot.h"
#include "tools/model/recording.h"
#include "tools/model/timeline.h"

namespace headroom {
namespace {

using Block = Recording::Block;
using Kind = Recording::Event::Kind;
using Segment = Recording::Segment;
using Segments = Recording::Segments;

// Sizes in a file can add up to anything.
using WideSum = __uint128_t;
uint64_t Saturated(WideSum sum) {
  return std::min<WideSum>(sum, std::numeric_limits<uint64_t>::max());
}

uint64_t ReservedAfter(const Recording::Event& event, uint64_t before,
                       const Recording& recording) {
  if (event.kind != Kind::kReserve && event.kind != Kind::kRelease)
    return before;
  const uint64_t size = recording.segment_changes[event.subject].size;
  return event.kind == Kind::kReserve ? before + size
                                      : ExcessOver(before, size);
}

// Expandable segments grow and shrink by the page, so a range can be any part
// of one.
void Remove(Range range, Segments& segments) {
  if (range.end() <= range.address) return;
  if (const auto next = segments.upper_bound(range.address);
      next != segments.begin()) {
    Segment& head = std::prev(next)->second;
    Segment tail = head;
    tail.address = range.end();
    tail.size = ExcessOver(head.address + head.size, range.end());
    head.size = std::min(head.size, range.address - head.address);
    if (tail.size > 0) segments[tail.address] = tail;
  }
  segments.erase(segments.lower_bound(range.address),
                 segments.lower_bound(range.end()));
}

void JoinWithNext(Segments::iterator first, Segments& segments) {
  const auto next = std::next(first);
  if (next == segments.end() || !first->second.expandable ||
      !next->second.expandable ||
      first->first + first->second.size != next->first) {
    return;
  }
  first->second.size += next->second.size;
  first->second.small |= next->second.small;
  first->second.private_pool |= next->second.private_pool;
  segments.erase(next);
}

// Pages that touch are one segment, and a block may lie across them.
void Restore(const Segment& segment, Segments& segments) {
  JoinWithNext(segments.insert_or_assign(segment.address, segment).first,
               segments);
  const auto restored = segments.find(segment.address);
  if (restored != segments.begin()) JoinWithNext(std::prev(restored), segments);
}

// Fills the region with its live chunks. Whatever lies between them is free.
void Tile(const absl::btree_map<Address, Snapshot::Chunk>& live,
          Snapshot::Region& region) {
  const Address end = region.address + region.size;
  Address tiled = region.address;
  const auto free_up_to = [&](Address next) {
    if (next > tiled) {
      region.chunks.push_back({.address = tiled, .size = next - tiled});
    }
  };
  for (auto entry = live.lower_bound(region.address);
       entry != live.end() && entry->first < end; ++entry) {
    Snapshot::Chunk chunk = entry->second;
    if (chunk.address < tiled || chunk.size == 0) continue;
    free_up_to(chunk.address);
    chunk.size = std::min(chunk.size, end - chunk.address);
    tiled = region.chunks.emplace_back(chunk).address + chunk.size;
  }
  free_up_to(end);
}

}  // namespace

uint64_t LiveBytesAt(const Recording& recording, Moment moment) {
  WideSum live = 0;
  for (const Block& block : recording.blocks) {
    if (block.born > moment) break;
    if (block.LiveAt(moment)) live += block.requested;
  }
  return Saturated(live);
}

std::optional<uint64_t> ReservedBytesAt(const Recording& recording,
                                        Moment moment) {
  std::optional<uint64_t> reserved = recording.reserved_at_start;
  for (Moment past = 0; reserved && past < moment; ++past) {
    reserved = ReservedAfter(recording.events[past], *reserved, recording);
  }
  return reserved;
}

Peak PeakOf(const Recording& recording) {
  Peak peak = {.requested = LiveBytesAt(recording, 0)};
  WideSum live = peak.requested;
  for (const Recording::Event& event : recording.events) {
    if (event.kind == Kind::kFree) {
      live -= recording.blocks[event.subject].requested;
    } else if (event.kind == Kind::kAllocate) {
      const Block& block = recording.blocks[event.subject];
      live += block.requested;
      if (Saturated(live) > peak.requested)
        peak = {Saturated(live), block.born};
    }
  }
  return peak;
}

Timeline MemoryOverTime(const Recording& recording) {
  WideSum live = 0;
  for (const Block& block : recording.blocks) {
    if (block.predates_recording()) live += block.size;
  }
  uint64_t reserved = recording.reserved_at_start.value_or(0);
  Timeline timeline;
  timeline.Add({Saturated(live), reserved});
  for (const Recording::Event& event : recording.events) {
    if (event.kind == Kind::kAllocate)
      live += recording.blocks[event.subject].size;
    if (event.kind == Kind::kFree) live -= recording.blocks[event.subject].size;
    reserved = ReservedAfter(event, reserved, recording);
    timeline.Add({Saturated(live), reserved});
  }
  return timeline;
}

Segments SegmentsAt(const Recording& recording, Moment moment) {
  if (!recording.segments_at_end) return {};
  Segments segments = *recording.segments_at_end;
  for (Moment undone = recording.end(); undone-- > moment;) {
    const Recording::Event& event = recording.events[undone];
    if (event.kind == Kind::kReserve) {
      const Segment& added = recording.segment_changes[event.subject];
      Remove({added.address, added.size}, segments);
    } else if (event.kind == Kind::kRelease) {
      Restore(recording.segment_changes[event.subject], segments);
    }
  }
  return segments;
}

Snapshot LayoutAt(const Recording& recording, Moment moment) {
  Snapshot layout;
  layout.owners = {recording.owners[Recording::kNoOwner].name};
  absl::flat_hash_map<absl::string_view, uint32_t> by_name = {
      {recording.owners[Recording::kNoOwner].name, 0}};
  absl::btree_map<Address, Snapshot::Chunk> live;
  for (const Block& block : recording.blocks) {
    if (!block.LiveAt(moment)) continue;
    const auto [named, is_new] = by_name.try_emplace(
        recording.owners[block.owner].name, layout.owners.size());
    if (is_new) layout.owners.emplace_back(named->first);
    live[block.address] = {.address = block.address,
                           .size = block.size,
                           .requested = block.requested,
                           .owner = named->second,
                           .state = block.pending ? Snapshot::State::kPending
                                                  : Snapshot::State::kLive};
  }

  Address end = 0;
  for (const auto& [address, segment] : SegmentsAt(recording, moment)) {
    if (address < end || address + segment.size <= address) continue;
    end = address + segment.size;
    Tile(live, layout.regions.emplace_back(
                   Snapshot::Region{.address = address,
                                    .size = segment.size,
                                    .stream = recording.streams[segment.stream],
                                    .small = segment.small,
                                    .graph = segment.private_pool}));
  }
  return layout;
}

}  // namespace headroom
