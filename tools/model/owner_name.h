// Names an owner after the frame of its stack that tells its user the most.

#ifndef HEADROOM_TOOLS_MODEL_OWNER_NAME_H_
#define HEADROOM_TOOLS_MODEL_OWNER_NAME_H_

#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"
#include "tools/model/recording.h"

namespace headroom {

// In rising order. An owner takes the name of the innermost of its best frames.
enum class FrameInterest : uint8_t {
  kNone,
  kOperator,  // In C++, as are the next two.
  kAutograd,
  kBackwardNode,
  kPyTorchPython,
  kLibraryPython,
  kUserPython,
};

FrameInterest InterestOf(const Recording::Frame& frame);

// "model.py:39 forward", "MmBackward0", "backward pass".
std::string OwnerNameFor(const Recording::Frame& frame);

// "tag: thrust::vector() < Solve() < main" becomes "tag: Solve() < main".
std::string WithoutLibraryCalls(absl::string_view name);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_OWNER_NAME_H_
