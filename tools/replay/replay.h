// Plays a recording through Headroom, on a device with addresses but no memory.

#ifndef HEADROOM_TOOLS_REPLAY_REPLAY_H_
#define HEADROOM_TOOLS_REPLAY_REPLAY_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "allocator/base/range.h"
#include "headroom/snapshot.h"
#include "tools/compare/job.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"
#include "tools/model/timeline.h"

namespace headroom {

struct ReplayOptions {
  std::optional<uint64_t> limit;  // The size of the device. Unset is boundless.
  bool min_limit =
      false;  // Find the smallest, and use it if there is no limit.
  bool vmm = true;
  bool timeline = false;  // Read the totals after every event, which is slower.
};

struct Replay {
  // The smallest devices for the models of PyTorch, found as Headroom's is.
  struct PyTorch {
    uint64_t needs = 0;
    uint64_t expandable_needs = 0;
    uint64_t reserved = 0;  // As recorded. With room to spare, that is no need.
  };

  bool completed() const { return !refused.has_value(); }
  // How far the peak of live bytes exceeds the limit.
  uint64_t ExcessOverLimit() const {
    return limit ? ExcessOver(job.script.peak_live_bytes, *limit) : 0;
  }
  // The share of the peak reserved bytes that the peak live bytes leave unused.
  double fragmentation() const;

  Job job;
  std::optional<uint64_t> limit;
  // Found if asked for, after a failure, and for PyTorch's recordings.
  std::optional<uint64_t> min_limit;
  std::optional<PyTorch> pytorch;

  std::optional<Script::Call> refused;
  Snapshot dump;      // At the failure, or else at the end.
  Timeline timeline;  // Up to the same moment, if it was asked for.
};

// Running out of memory is a result. An error means that there is nothing to
// play.
absl::StatusOr<Replay> ReplayThroughHeadroom(const Recording& recording,
                                             const ReplayOptions& options);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_REPLAY_REPLAY_H_
