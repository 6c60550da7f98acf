#include "headroom/attempt.h"

#include <algorithm>
#include <cstdint>

#include "absl/status/status.h"
#include "allocator/recovery/fill.h"
#include "allocator/recovery/verdict.h"
#include "headroom/allocator.h"
#include "headroom/status_macros.h"

namespace headroom {

Outcome Attempt(Allocator& allocator, const Work<>& work) {
  return Judge(allocator, work).outcome;
}

absl::Status RunWithinBudget(Allocator& allocator, uint64_t max_bytes,
                             const Work<uint64_t>& work) {
  HEADROOM_ASSIGN_OR_RETURN(uint64_t room, allocator.AvailableBytes());
  for (Retries retries;;) {
    const uint64_t budget =
        std::min<uint64_t>(max_bytes, std::min(kFill * room, retries.limit()));
    const Verdict verdict = Judge(allocator, [&] { return work(budget); });
    if (!verdict.outcome.out_of_memory || budget == 0) {
      HEADROOM_RETURN_IF_ERROR(verdict.RaiseDoubtfulError());
      return verdict.outcome.status;
    }
    HEADROOM_ASSIGN_OR_RETURN(room, allocator.AvailableBytes());
    retries.OnFailure(
        {static_cast<double>(budget), static_cast<double>(verdict.Demand())},
        room);
  }
}

}  // namespace headroom
