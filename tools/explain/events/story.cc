#include "tools/explain/events/story.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/strings/str_cat.h"
#include "allocator/report/arithmetic.h"
#include "tools/explain/events/leaks.h"
#include "tools/explain/events/phases.h"
#include "tools/explain/events/sites.h"
#include "tools/explain/events/steps.h"
#include "tools/model/history.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

// No recording shows when a block is read, so this goes by what it is for.
bool IsIdle(const Story& story, size_t index, const Holdings& holdings) {
  const Recording::Block& block = story.recording.blocks[index];
  const Moment moment = holdings.moment;
  const Phase phase = holdings.phase;
  // An operation's inputs and outputs come and go within this many events.
  constexpr Moment kNear = 16;
  const bool untouched =
      moment - block.born >= kNear && block.died - moment >= kNear;
  switch (story.phases.category_of_block[index]) {
    case Category::kActivations:
      return untouched && story.may_train;
    case Category::kGradients:
      return phase == Phase::kForward;
    case Category::kOptimizerState:
      return phase == Phase::kForward || phase == Phase::kBackward;
    case Category::kOther:
      return untouched && block.died < story.recording.blocks.back().born;
    default:
      return false;
  }
}

// A run that fails in its first forward pass never reaches the backward one.
bool MayTrain(const Recording& recording, const Phases& phases) {
  return phases.spans.empty() || !recording.failures.empty() ||
         std::ranges::find(phases.spans, Phase::kBackward, &PhaseSpan::phase) !=
             phases.spans.end();
}

// That of the latest request.
Phase PhaseAt(const Story& story, Moment moment) {
  const Phases& phases = story.phases;
  const Recording::Failure* failure = story.FailureAt(moment);
  if (failure != nullptr &&
      phases.of_owner[failure->owner] != Phase::kUnknown) {
    return phases.of_owner[failure->owner];
  }
  const std::vector<Recording::Block>& blocks = story.recording.blocks;
  const size_t born =
      std::ranges::upper_bound(blocks, moment, {}, &Recording::Block::born) -
      blocks.begin();
  if (born == 0 || blocks[born - 1].predates_recording())
    return Phase::kUnknown;
  return phases.of_block[born - 1];
}

// The peak of the bytes requested can fall a little short once blocks are
// rounded, and it must never show below what is in use.
Holdings PeakHoldings(const Story& story) {
  const Recording& recording = story.recording;
  return std::max(
      {story.At(PeakOf(recording).moment), story.At(recording.end()),
       story.At(recording.failures.empty() ? 0
                                           : recording.failures.back().moment)},
      [](const Holdings& a, const Holdings& b) { return a.bytes < b.bytes; });
}

}  // namespace

Story::Story(Recording recorded)
    : recording(std::move(recorded)),
      phases(FindPhases(recording)),
      sites(FindSites(recording, phases)),
      leaks(FindLeaks(recording, sites, FindSteps(recording, phases, sites))),
      may_train(MayTrain(recording, phases)),
      peak(PeakHoldings(*this)) {}

Holdings Story::At(Moment moment) const {
  struct Tally {
    Holder holder;
    BytesByCategory by_category = {};
    uint64_t largest = 0;
  };
  Holdings holdings = {.moment = moment, .phase = PhaseAt(*this, moment)};
  absl::btree_map<uint32_t, Tally> by_site;
  for (size_t i = 0; i < recording.blocks.size(); ++i) {
    const Recording::Block& block = recording.blocks[i];
    if (!block.LiveAt(moment)) continue;
    const Category category = phases.category_of_block[i];
    Tally& tally = by_site[sites.of_block[i]];
    for (uint64_t* total :
         {&holdings.bytes, &tally.holder.bytes,
          &holdings.by_category[static_cast<size_t>(category)],
          &tally.by_category[static_cast<size_t>(category)]}) {
      *total = Sum(*total, block.size);
    }
    ++tally.holder.blocks;
    if (IsIdle(*this, i, holdings)) {
      tally.holder.idle_bytes += block.size;
    }
    if (block.size > tally.largest) {
      tally.largest = block.size;
      tally.holder.stack = block.owner;
    }
  }
  for (auto& [site, tally] : by_site) {
    tally.holder.name = sites.names[site];
    tally.holder.category =
        static_cast<Category>(std::ranges::max_element(tally.by_category) -
                              tally.by_category.begin());
    holdings.holders.push_back(std::move(tally.holder));
  }
  std::ranges::sort(holdings.holders, [](const Holder& a, const Holder& b) {
    return std::tie(b.bytes, a.name) < std::tie(a.bytes, b.name);
  });
  return holdings;
}

const Recording::Failure* Story::FailureAt(Moment moment) const {
  if (moment == 0) return nullptr;
  const Recording::Event& event = recording.events[moment - 1];
  return event.kind == Recording::Event::Kind::kFail
             ? &recording.failures[event.subject]
             : nullptr;
}

std::string Story::NameOfMoment(Moment moment) const {
  if (moment == 0) return "the start";
  return absl::StrCat(recording.format.position, " ", PositionOf(moment));
}

uint64_t Story::PositionOf(Moment moment) const {
  return moment == 0 ? 0 : recording.events[moment - 1].position;
}

Moment Story::MomentAfter(uint64_t position) const {
  Moment moment = recording.end();
  while (PositionOf(moment) > position) --moment;
  return moment;
}

std::vector<std::string> Story::StackOf(uint32_t owner) const {
  std::vector<std::string> stack;
  for (const uint32_t frame : recording.owners[owner].stack) {
    stack.push_back(FrameText(recording.frames[frame]));
  }
  return stack;
}

std::string FrameText(const Recording::Frame& frame) {
  if (frame.line == 0) return frame.function;
  return absl::StrCat(frame.file, ":", frame.line, " ", frame.function);
}

}  // namespace headroom
