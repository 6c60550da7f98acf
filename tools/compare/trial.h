// Plays a script through a contender.

#ifndef HEADROOM_TOOLS_COMPARE_TRIAL_H_
#define HEADROOM_TOOLS_COMPARE_TRIAL_H_

#include <cstdint>
#include <optional>

#include "absl/types/span.h"
#include "tools/compare/contender.h"
#include "tools/model/script.h"
#include "tools/model/timeline.h"

namespace headroom {

// Returns the call that ran out of memory, or null if all were served. With a
// timeline it is slower.
const Script::Call* Play(absl::Span<const Script::Call> calls,
                         Contender& contender, Timeline* timeline = nullptr);

// The state of a device that refused a request. Its size is the sum of `live`,
// `rounding` and `free`.
struct FailedRequest {
  enum class Cause { kExhausted, kRounding, kFragmentation };

  Cause cause() const {
    if (free >= call.bytes) return Cause::kFragmentation;
    return free + rounding >= call.bytes ? Cause::kRounding : Cause::kExhausted;
  }

  Script::Call call;
  uint64_t live = 0;  // As requested.
  uint64_t rounding = 0;
  uint64_t free = 0;  // In the allocator's cache, or not taken at all.
  uint64_t largest_free = 0;
};

// One device size, in detail.
struct Trial {
  std::optional<FailedRequest> refusal;
  DriverBill cold;
  // The third time through, by when caches have settled. Unset if it failed.
  std::optional<DriverBill> repeated;
  Timeline timeline;  // Of the first time.
};

Trial RunTrial(const Script& script, ContenderFactory make,
               uint64_t device_bytes);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_TRIAL_H_
