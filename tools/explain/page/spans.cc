#include "tools/explain/page/spans.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <vector>

#include "absl/container/btree_map.h"
#include "allocator/base/range.h"
#include "tools/model/history.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

using OpenSpans = absl::btree_map<Address, HeldSpan>;

// Ends the spans that the range touches. What is left of them begins anew.
void Release(Range range, Moment moment, OpenSpans& open,
             std::vector<HeldSpan>& ended) {
  auto next = open.upper_bound(range.address);
  if (next != open.begin() &&
      std::prev(next)->second.range.end() > range.address) {
    --next;
  }
  std::vector<HeldSpan> remains;
  for (; next != open.end() && next->first < range.end();
       next = open.erase(next)) {
    HeldSpan span = next->second;
    for (const Range part :
         {Range{span.range.address,
                ExcessOver(range.address, span.range.address)},
          Range{range.end(), ExcessOver(span.range.end(), range.end())}}) {
      if (part.size > 0)
        remains.push_back({.range = part, .from = moment, .joins = span.joins});
    }
    span.until = moment;
    ended.push_back(span);
  }
  for (const HeldSpan& span : remains) open[span.range.address] = span;
}

std::vector<HeldSpan> FromSegments(const Recording& recording) {
  using Kind = Recording::Event::Kind;
  std::vector<HeldSpan> spans;
  OpenSpans open;
  const auto reserve = [&](const Recording::Segment& segment, Moment moment) {
    open[segment.address] = {.range = {segment.address, segment.size},
                             .from = moment,
                             .joins = segment.expandable};
  };
  for (const auto& [address, segment] : SegmentsAt(recording, 0))
    reserve(segment, 0);
  for (Moment moment = 1; moment <= recording.end(); ++moment) {
    const Recording::Event& event = recording.events[moment - 1];
    if (event.kind != Kind::kReserve && event.kind != Kind::kRelease) continue;
    const Recording::Segment& segment =
        recording.segment_changes[event.subject];
    Release({segment.address, segment.size}, moment, open, spans);
    if (event.kind == Kind::kReserve) reserve(segment, moment);
  }
  for (const auto& [address, span] : open) spans.push_back(span);
  std::ranges::sort(spans, {},
                    [](const HeldSpan& span) { return span.range.address; });
  return spans;
}

std::vector<HeldSpan> FromBlocks(const Recording& recording) {
  constexpr uint64_t kAlignment = 512;
  std::vector<Recording::Block> blocks = recording.blocks;
  std::ranges::sort(blocks, {}, &Recording::Block::address);
  const Moment peak = PeakOf(recording).moment;
  Address live_end = 0;
  std::vector<HeldSpan> spans;
  for (const Recording::Block& block : blocks) {
    const Address end = block.address + block.size;
    if (block.LiveAt(peak)) {
      if (block.address < live_end) return {};
      live_end = end;
    }
    if (spans.empty() ||
        block.address > spans.back().range.end() + kAlignment) {
      spans.push_back({.range = {block.address, 0}});
    }
    Range& last = spans.back().range;
    last.size = std::max(last.size, end - last.address);
  }
  return spans;
}

}  // namespace

std::vector<HeldSpan> HeldSpans(const Recording& recording) {
  return recording.segments_at_end ? FromSegments(recording)
                                   : FromBlocks(recording);
}

}  // namespace headroom
