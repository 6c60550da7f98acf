// What a recording says about one moment, or about all of them.

#ifndef HEADROOM_TOOLS_MODEL_HISTORY_H_
#define HEADROOM_TOOLS_MODEL_HISTORY_H_

#include <cstdint>
#include <optional>

#include "headroom/snapshot.h"
#include "tools/model/recording.h"
#include "tools/model/timeline.h"

namespace headroom {

// The bytes requested by the blocks that are live then.
uint64_t LiveBytesAt(const Recording& recording, Moment moment);

// What the recorded allocator held then, if the file says.
std::optional<uint64_t> ReservedBytesAt(const Recording& recording,
                                        Moment moment);

struct Peak {
  uint64_t requested = 0;
  Moment moment = 0;  // The first at which it is reached.
};
Peak PeakOf(const Recording& recording);

// A point for each moment, with blocks at their rounded sizes.
Timeline MemoryOverTime(const Recording& recording);

// Undoes the later events, since only the end state is recorded. Empty if the
// file does not say where its segments are.
Recording::Segments SegmentsAt(const Recording& recording, Moment moment);

// Those segments with their blocks, as a dump's regions and owners.
Snapshot LayoutAt(const Recording& recording, Moment moment);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_HISTORY_H_
