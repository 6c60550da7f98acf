// Runs the caller's work, and tells out-of-memory from every other failure.

#ifndef HEADROOM_ATTEMPT_H_
#define HEADROOM_ATTEMPT_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/export.h"
#include "headroom/out_of_memory.h"

namespace headroom {

// Calls a function that returns absl::Status, or one that returns nothing and
// fails by throwing.
template <typename Function, typename... Args>
absl::Status CallForStatus(Function&& function, Args&&... args) {
  if constexpr (std::is_void_v<std::invoke_result_t<Function, Args...>>) {
    std::forward<Function>(function)(std::forward<Args>(args)...);
    return absl::OkStatus();
  } else {
    return std::forward<Function>(function)(std::forward<Args>(args)...);
  }
}

// Holds either kind of function.
template <typename... Args>
class Work {
 public:
  template <typename Function>
  Work(Function function)  // NOLINT(google-explicit-constructor)
      : call_([function = std::move(function)](Args... args) mutable {
          return CallForStatus(function, args...);
        }) {}

  absl::Status operator()(Args... args) const { return call_(args...); }

 private:
  std::function<absl::Status(Args...)> call_;
};

struct Outcome {
  absl::Status status;  // RESOURCE_EXHAUSTED if `out_of_memory`.
  bool out_of_memory = false;
  // Unset where a CUDA library ran out of memory of its own.
  std::optional<OutOfMemory> failure;
};

// Runs `work` once. It ran out of memory if it fails with a refusal of
// `allocator`, passed on or wrapped in an error of its own, or with a library's
// shortage as headroom/library_errors.h reports it. Other errors come back
// unchanged and other exceptions propagate, even after a refusal that the work
// handled. docs/recovery.md says how the two are told apart.
HEADROOM_API Outcome Attempt(Allocator& allocator, const Work<>& work);

// For work that can plan itself around a number of bytes and start again. Calls
// work(budget) with the memory available, up to `max_bytes`, and with less each
// time that it runs out. The work should fail if the budget is too small.
HEADROOM_API absl::Status RunWithinBudget(Allocator& allocator,
                                          uint64_t max_bytes,
                                          const Work<uint64_t>& work);

// How data-parallel ranks agree: returns the least of the values that all the
// ranks passed, as an all-reduce with MPI_MIN does. Every rank is asked the
// same number of times, whatever fails. When one stops on an error or an
// exception, the others stop with CANCELLED.
using Agree = std::function<absl::StatusOr<int64_t>(int64_t)>;

}  // namespace headroom

#endif  // HEADROOM_ATTEMPT_H_
