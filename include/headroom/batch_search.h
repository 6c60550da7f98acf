// Finds the largest batch that fits, in a few trials.

#ifndef HEADROOM_BATCH_SEARCH_H_
#define HEADROOM_BATCH_SEARCH_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/export.h"
#include "headroom/out_of_memory.h"

namespace headroom {

struct BatchSearchOptions {
  int64_t min_size = 1;
  int64_t max_size = int64_t{1} << 20;
  int64_t multiple_of = 1;
  // The fraction taken off the largest size that fits. None is taken if
  // `max_size` leaves that fraction of the memory free.
  double margin = 0.05;
  // An optimizer that allocates its state in the first step peaks in the next.
  int steps_per_trial = 3;
  // Runs after every trial, to drop what the steps left behind.
  std::function<void()> reset;
  // Gives all ranks the smallest of their answers. Each searches on its own, so
  // a step must not wait for other ranks.
  Agree agree;
  // A step that is refused memory does not fit, even if it then succeeds by a
  // slower way. Optional requests still count for nothing.
  bool count_handled_refusals = false;
};

struct BatchTrial {
  int64_t size = 0;
  bool fits = false;
  // The most in use, counting blocks from before the search. If the trial did
  // not fit, what it had asked for until then.
  uint64_t peak_bytes = 0;
  std::optional<OutOfMemory> failure;
};

struct BatchSearchResult {
  // The size to use, which has been run. Unset if even the minimum does not
  // fit.
  std::optional<int64_t> size;
  // Before the margin, and within 1% of the largest there is. 0 if none fits.
  int64_t largest_fit = 0;
  std::vector<BatchTrial> trials;
};

// Calls step(size) until the answer is known. A step runs out of memory as
// Attempt() defines it; any other failure ends the search.
HEADROOM_API absl::StatusOr<BatchSearchResult> FindBatchSize(
    Allocator& allocator, const Work<int64_t>& step,
    const BatchSearchOptions& options = {});

}  // namespace headroom

#endif  // HEADROOM_BATCH_SEARCH_H_
