// Every allocator's figures for one job, ready to be shown.

#ifndef HEADROOM_TOOLS_COMPARE_COMPARISON_H_
#define HEADROOM_TOOLS_COMPARE_COMPARISON_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "tools/compare/job.h"
#include "tools/compare/lineup.h"
#include "tools/compare/trial.h"

namespace headroom {

struct Standing {
  bool completed() const { return !trial.refusal; }

  Entrant entrant;
  uint64_t smallest = 0;   // The smallest device on which it completes.
  uint64_t held_from = 0;  // From here up, it completed at every size tried.
  double waste = 0;        // The smallest device over the peak, less one.
  absl::btree_map<uint64_t, bool> tried;
  Trial trial;  // On the comparison's device.
};

struct Comparison {
  Job job;
  std::optional<uint64_t> limit;
  // The limit, or else a size on which all of them complete.
  uint64_t device_bytes = 0;
  std::vector<Standing> standings;  // In the order of kLineup.
};

// Called as each allocator's search ends, on that search's thread.
using Progress = std::function<void(const Entrant&)>;

// Fails if the job allocates nothing, or more than any device could hold.
absl::StatusOr<Comparison> Compare(Job job, std::optional<uint64_t> limit,
                                   const Progress& progress = nullptr);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_COMPARISON_H_
