#include "tools/explain/page/page_data.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "allocator/base/range.h"
#include "headroom/snapshot.h"
#include "tools/explain/events/phases.h"
#include "tools/explain/events/story.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/json.h"
#include "tools/explain/page/spans.h"
#include "tools/model/recording.h"
#include "tools/model/timeline.h"

namespace headroom {
namespace {

// At about 50 bytes each, a page that a browser still opens at once.
constexpr size_t kMostBlocks = 1'000'000;

// Addresses go as offsets from `base`, because JavaScript's numbers end at
// 2^53.
struct Columns {
  Json ToJson() const {
    return {{"offset", offset}, {"size", size},        {"born", born},
            {"died", died},     {"site", site},        {"stack", stack},
            {"stream", stream}, {"category", category}};
  }

  std::vector<uint64_t> offset, size;
  std::vector<uint32_t> born, died, site, stack, stream, category;
};

Json LayoutJson(const Snapshot& layout) {
  std::vector<const Snapshot::Region*> regions;
  regions.reserve(layout.regions.size());
  for (const Snapshot::Region& region : layout.regions)
    regions.push_back(&region);
  std::ranges::sort(regions, {}, &Snapshot::Region::address);
  const Address base = regions.empty() ? 0 : regions.front()->address;
  Columns blocks;
  Json spans = Json::array();
  std::vector<size_t> pending;
  for (const Snapshot::Region* region : regions) {
    spans.push_back({region->address - base, region->size, 0, 1, false});
    for (const Snapshot::Chunk& chunk : region->chunks) {
      if (chunk.state == Snapshot::State::kFree) continue;
      if (chunk.state == Snapshot::State::kPending)
        pending.push_back(blocks.size.size());
      blocks.offset.push_back(chunk.address - base);
      blocks.size.push_back(chunk.size);
      blocks.born.push_back(0);
      blocks.died.push_back(1);
      blocks.site.push_back(chunk.owner);
    }
  }
  return {{"base", HexAddress(base)},  {"end", 0},
          {"blocks", blocks.ToJson()}, {"pending", pending},
          {"spans", std::move(spans)}, {"knows_gaps", true},
          {"sites", layout.owners}};
}

Moment DeathOf(const Recording::Block& block, const Recording& recording) {
  return std::min(block.died, recording.end() + 1);
}

// Of too many, those that cover the most of the timeline. In order of birth.
std::vector<uint32_t> BlocksShown(const Recording& recording) {
  std::vector<uint32_t> shown(recording.blocks.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (shown.size() <= kMostBlocks) return shown;
  const auto area = [&](uint32_t index) {
    const Recording::Block& block = recording.blocks[index];
    return static_cast<double>(block.size) *
           (DeathOf(block, recording) - block.born);
  };
  std::ranges::nth_element(shown, shown.begin() + kMostBlocks, std::greater(),
                           area);
  shown.resize(kMostBlocks);
  std::ranges::sort(shown);
  return shown;
}

Json MemoryJson(const Story& story) {
  const Recording& recording = story.recording;
  const std::vector<HeldSpan> held = HeldSpans(recording);
  const Address base = held.empty() ? 0 : held.front().range.address;
  Json spans = Json::array();
  for (const HeldSpan& span : held) {
    spans.push_back({span.range.address - base, span.range.size, span.from,
                     span.until, span.joins});
  }
  Columns blocks;
  for (const uint32_t index : BlocksShown(recording)) {
    const Recording::Block& block = recording.blocks[index];
    blocks.offset.push_back(ExcessOver(block.address, base));
    blocks.size.push_back(block.size);
    blocks.born.push_back(block.born);
    blocks.died.push_back(DeathOf(block, recording));
    blocks.site.push_back(story.sites.of_block[index]);
    blocks.stack.push_back(block.owner);
    blocks.stream.push_back(block.stream);
    blocks.category.push_back(
        static_cast<uint32_t>(story.phases.category_of_block[index]));
  }
  Json json = {{"base", HexAddress(base)},
               {"end", recording.end()},
               {"blocks", blocks.ToJson()},
               {"pending", Json::array()},
               {"spans", std::move(spans)},
               {"knows_gaps", recording.segments_at_end.has_value()},
               {"sites", story.sites.names},
               {"categories", kCategoryNames},
               {"frames", Json::array()},
               {"streams", Json::array()}};
  for (const Recording::Owner& owner : recording.owners)
    json["stacks"].push_back(owner.stack);
  for (const Recording::Frame& frame : recording.frames)
    json["frames"].push_back(FrameText(frame));
  for (const uint64_t stream : recording.streams) {
    json["streams"].push_back(
        stream == 0 ? "default stream"
                    : absl::StrCat("stream ", HexAddress(stream)));
  }
  return json;
}

// Each list is by the moment that an event leads to.
Json EventsJson(const Story& story, Moment focus) {
  using Kind = Recording::Event::Kind;
  const Recording& recording = story.recording;
  // Differences are far shorter to write.
  std::vector<int64_t> position_steps = {0};
  std::vector<int64_t> time_steps = {0};
  Json growth = Json::array();
  Recording::Event last = {.time_us = recording.events.front().time_us};
  for (const Recording::Event& event : recording.events) {
    if (event.kind == Kind::kReserve || event.kind == Kind::kRelease) {
      const auto size =
          static_cast<double>(recording.segment_changes[event.subject].size);
      growth.push_back(
          {time_steps.size(), event.kind == Kind::kReserve ? size : -size});
    }
    position_steps.push_back(int64_t{event.position} - last.position);
    time_steps.push_back(static_cast<int64_t>(
        static_cast<uint64_t>(event.time_us) - last.time_us));
    last = event;
  }
  Json failures = Json::array();
  for (const Recording::Failure& failure : recording.failures) {
    failures.push_back({{"moment", failure.moment + 1},
                        {"bytes", failure.requested},
                        {"owner", recording.owners[failure.owner].name},
                        {"stack", failure.owner}});
  }
  Json phases = Json::array();
  for (const PhaseSpan& span : story.phases.spans) {
    phases.push_back({span.begin, span.last_allocation, NameOf(span.phase)});
  }
  return {{"unit", recording.format.position},
          {"position_steps", position_steps},
          {"time_steps", time_steps},
          {"reserved_at_start", OrNull(recording.reserved_at_start)},
          {"growth", std::move(growth)},
          {"failures", std::move(failures)},
          {"phases", std::move(phases)},
          {"peak", story.peak.moment},
          {"focus", focus}};
}

Json TimelineJson(const Timeline& timeline) {
  std::vector<uint64_t> live;
  std::vector<uint64_t> reserved;
  for (const Timeline::Point& point : timeline.points()) {
    live.push_back(point.live);
    reserved.push_back(point.reserved);
  }
  return {
      {"stride", timeline.stride()}, {"live", live}, {"reserved", reserved}};
}

}  // namespace

std::string PageData(const Explanation& explanation) {
  const Incident& incident = explanation.incident;
  Json json = ExplanationJson(explanation);
  json["title"] = incident.format.title;
  json["figures"] = KnownFigures(incident);
  json["timeline"] = TimelineJson(incident.timeline);
  if (const Story* story = incident.story.get()) {
    if (story->recording.blocks.size() > kMostBlocks) {
      json["notes"].push_back(
          absl::StrFormat("Of %d blocks, the page leaves out the smallest and "
                          "briefest, and draws %d.",
                          story->recording.blocks.size(), kMostBlocks));
    }
    json["memory"] = MemoryJson(*story);
    if (!story->recording.events.empty()) {
      json["events"] = EventsJson(*story, incident.shown.moment);
    }
  } else {
    json["memory"] = LayoutJson(incident.layout);
  }
  return Serialize(json);
}

}  // namespace headroom
