// Plays a trace through an allocator that has addresses but no memory.

#ifndef HEADROOM_TOOLS_REPLAY_REPLAY_H_
#define HEADROOM_TOOLS_REPLAY_REPLAY_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "headroom/snapshot.h"
#include "tools/model/recording.h"
#include "tools/model/timeline.h"

namespace headroom {

struct ReplayOptions {
  std::optional<uint64_t> limit;  // The size of the device. Unset is boundless.
  bool vmm = true;
  bool timeline = false;  // Read the totals after every event, which is slower.
};

struct ReplayResult {
  bool completed() const { return !snapshot.failure.has_value(); }
  // The share of the peak reserved bytes that the peak live bytes leave unused.
  double fragmentation() const;

  // Of the whole trace, even if the replay stopped early.
  uint64_t events = 0;
  uint64_t unmatched_frees = 0;
  uint64_t streams = 0;
  uint64_t peak_live_bytes = 0;  // As requested, before rounding.

  uint64_t failed_line = 0;
  Snapshot snapshot;  // At the failure, or else at the end.
  Timeline timeline;  // Up to the same moment, if it was asked for.
};

// Running out of memory is a result. An error means that the trace is bad.
absl::StatusOr<ReplayResult> Replay(const Recording& recording,
                                    const ReplayOptions& options);

// Bisects, to 2 MiB, for a limit that completes while the next one down does
// not. Plays the trace many times.
absl::StatusOr<uint64_t> FindMinimumLimit(const Recording& recording, bool vmm);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_REPLAY_REPLAY_H_
