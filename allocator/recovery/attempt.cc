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
  return Judge(allocator).Try(work).outcome;
}

absl::Status RunWithinBudget(Allocator& allocator, uint64_t max_bytes,
                             const Work<uint64_t>& work) {
  HEADROOM_ASSIGN_OR_RETURN(uint64_t room, allocator.AvailableBytes());
  for (Retries retries;;) {
    const uint64_t fitting = std::min(kFill * room, retries.limit());
    const uint64_t budget = std::min(max_bytes, fitting);
    const Verdict verdict = Judge(allocator).Try([&] { return work(budget); });
    if (!verdict.outcome.out_of_memory || budget == 0) {
      HEADROOM_RETURN_IF_ERROR(verdict.RaiseDoubtfulError());
      return verdict.outcome.status;
    }
    HEADROOM_ASSIGN_OR_RETURN(room, allocator.AvailableBytes());
    // A plan that failed within its budget must not be made again.
    const double demand = verdict.Demand();
    const double used = demand > 0 ? std::min<double>(budget, demand) : budget;
    retries.OnFailure({used, demand}, room);
  }
}

}  // namespace headroom
