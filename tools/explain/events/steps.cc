#include "tools/explain/events/steps.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/explain/events/phases.h"
#include "tools/explain/events/sites.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

constexpr size_t kFewestSteps = 3;

std::vector<Moment> Beginnings(const Phases& phases, Phase phase) {
  std::vector<Moment> moments;
  for (const PhaseSpan& span : phases.spans) {
    if (span.phase == phase) moments.push_back(span.begin - 1);
  }
  return moments;
}

// Each stack is a different place in the program. Without stacks, sizes tell
// places apart.
class Places {
 public:
  Places(const Recording& recording, const Sites& sites)
      : recording_(recording), sites_(sites) {}

  size_t count() const {
    return recording_.owners.size() + sites_.names.size();
  }
  size_t Of(size_t block) const {
    const uint32_t owner = recording_.blocks[block].owner;
    return owner != Recording::kNoOwner
               ? owner
               : recording_.owners.size() + sites_.of_block[block];
  }

  std::vector<Moment> Visits(size_t place) const {
    std::vector<Moment> moments;
    for (size_t i = 0; i < recording_.blocks.size(); ++i) {
      const Moment born = recording_.blocks[i].born;
      if (born > 0 && Of(i) == place) moments.push_back(born - 1);
    }
    return moments;
  }

 private:
  const Recording& recording_;
  const Sites& sites_;
};

// Inner loops turn more often than the outermost, so this is the least visited
// of the places that allocate and free all through the run.
std::optional<size_t> OncePerStep(const Recording& recording,
                                  const Places& places) {
  struct Use {
    size_t visits = 0;
    size_t frees = 0;
    Moment first = Recording::kNever;
    Moment last = 0;
    uint64_t largest = 0;
  };
  std::vector<Use> uses(places.count());
  const Moment last_born = recording.blocks.back().born;
  for (size_t i = 0; i < recording.blocks.size(); ++i) {
    const Recording::Block& block = recording.blocks[i];
    if (block.predates_recording()) continue;
    Use& use = uses[places.Of(i)];
    // Frees after the last allocation are the program tearing down.
    use = {use.visits + 1, use.frees + (block.died < last_born ? 1 : 0),
           std::min(use.first, block.born), block.born,
           std::max(use.largest, block.size)};
  }
  const auto recurs = [](const Use& use) {
    return use.visits >= kFewestSteps && 2 * use.frees >= use.visits;
  };
  Moment longest = 0;
  uint64_t largest = 0;
  for (const Use& use : uses) {
    if (!recurs(use)) continue;
    longest = std::max(longest, use.last - use.first);
    largest = std::max(largest, use.largest);
  }
  std::optional<size_t> best;
  for (size_t place = 0; place < uses.size(); ++place) {
    const Use& use = uses[place];
    // What is rare and small is more likely logging than the loop.
    if (recurs(use) && use.last - use.first >= longest / 2 &&
        use.largest >= largest / 100 &&
        (!best || use.visits < uses[*best].visits)) {
      best = place;
    }
  }
  return best;
}

}  // namespace

std::vector<Moment> FindSteps(const Recording& recording, const Phases& phases,
                              const Sites& sites) {
  if (recording.blocks.empty()) return {};
  for (const Phase phase : {Phase::kOptimizer, Phase::kBackward}) {
    std::vector<Moment> steps = Beginnings(phases, phase);
    if (steps.size() >= kFewestSteps) return steps;
  }
  // With fewer passes than that, layers would be taken for steps.
  if (!Beginnings(phases, Phase::kBackward).empty()) return {};
  const Places places(recording, sites);
  for (size_t i = 0; i < recording.blocks.size(); ++i) {
    if (phases.of_block[i] == Phase::kForward && recording.blocks[i].born > 0) {
      return places.Visits(places.Of(i));
    }
  }
  const std::optional<size_t> place = OncePerStep(recording, places);
  return place ? places.Visits(*place) : std::vector<Moment>();
}

}  // namespace headroom
