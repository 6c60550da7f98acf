// The phases of a training step, and what each block is for. Both are inferred
// from stacks, annotations and lifetimes.

#ifndef HEADROOM_TOOLS_EXPLAIN_EVENTS_PHASES_H_
#define HEADROOM_TOOLS_EXPLAIN_EVENTS_PHASES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "tools/model/recording.h"

namespace headroom {

// Where a stack shows several, the later one wins: a backward pass can run a
// forward one again.
enum class Phase : uint8_t {
  kUnknown,
  kSetup,
  kForward,
  kOptimizer,
  kBackward
};
inline constexpr std::array kPhaseNames = {"", "setup phase", "forward pass",
                                           "optimizer step", "backward pass"};
inline const char* NameOf(Phase phase) {
  return kPhaseNames[static_cast<size_t>(phase)];
}

enum class Category : uint8_t {
  kOther,
  kParameters,
  kGradients,
  kOptimizerState,
  kActivations,
  kTemporaries,
  kBeforeRecording,
};
inline constexpr std::array kCategoryNames = {
    "other",       "parameters",  "gradients",       "optimizer state",
    "activations", "temporaries", "before recording"};
inline const char* NameOf(Category category) {
  return kCategoryNames[static_cast<size_t>(category)];
}

// From the first allocation of one phase until the first of the next.
struct PhaseSpan {
  Phase phase = Phase::kUnknown;
  Moment begin = 0;
  Moment last_allocation = 0;
  Moment end = 0;  // The last that belongs to it.
};

struct Phases {
  std::vector<PhaseSpan> spans;  // In order. None is of kUnknown.
  std::vector<Phase> of_owner;
  std::vector<Phase> of_block;
  std::vector<Category> category_of_block;
};

Phases FindPhases(const Recording& recording);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_EVENTS_PHASES_H_
