// Whether PyTorch's expandable_segments:True would have avoided a failure.

#ifndef HEADROOM_TOOLS_COMPARE_EXPANDABLE_SEGMENTS_H_
#define HEADROOM_TOOLS_COMPARE_EXPANDABLE_SEGMENTS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "tools/model/recording.h"

namespace headroom {

struct ExpandableVerdict {
  std::string Sentence() const;

  // What PyTorch held at the failure, and what the device still had free.
  uint64_t available_bytes = 0;
  bool passes = false;
  // How much smaller the device could be and still pass, or else how much
  // larger it would have to be.
  uint64_t margin_bytes = 0;
};

// Plays the recording through the model, up to and including that request.
// Nothing if the setting was on, if the file does not say how much memory
// there was, or if the device had room and so something else refused.
std::optional<ExpandableVerdict> TryExpandableSegments(
    const Recording& recording, const Recording::Failure& failure);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_EXPANDABLE_SEGMENTS_H_
