#include "allocator/interop/c_errors.h"

#include <new>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "allocator/base/per_thread.h"
#include "headroom/diagnosis.h"
#include "headroom/headroom.h"
#include "headroom/out_of_memory.h"

namespace headroom {
namespace {

struct LastError {
  std::string message;
  headroom_failure failure;  // `cause` is null for other errors.
};

LastError& ThreadError() { return PerThread<LastError>(); }

}  // namespace

headroom_failure ToC(const OutOfMemory& failure) {
  return {.struct_size = sizeof(headroom_failure),
          .cause = CauseName(failure.cause),
          .device = failure.device,
          .requested_bytes = failure.requested_bytes,
          .limit_bytes = failure.limit_bytes,
          .reserved_bytes = failure.reserved_bytes,
          .in_use_bytes = failure.in_use_bytes,
          .cached_bytes = failure.cached_bytes,
          .pending_bytes = failure.pending_bytes,
          .graph_bytes = failure.graph_bytes,
          .largest_free_bytes = failure.largest_free_bytes,
          .shortfall_bytes = failure.shortfall_bytes};
}

headroom_status ReportToC(const absl::Status& status) {
  if (status.ok()) return HEADROOM_OK;
  try {
    const std::optional<OutOfMemory> failure = GetOutOfMemory(status);
    ThreadError() = {std::string(status.message()),
                     failure ? ToC(*failure) : headroom_failure{}};
  } catch (const std::bad_alloc&) {
    return HEADROOM_INTERNAL;
  }
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kResourceExhausted:
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kOutOfRange:
      return static_cast<headroom_status>(status.code());
    default:
      return HEADROOM_INTERNAL;
  }
}

}  // namespace headroom

const char* headroom_last_error() {
  return headroom::ThreadError().message.c_str();
}

int headroom_last_failure(headroom_failure* failure) {
  const headroom_failure& last = headroom::ThreadError().failure;
  if (last.cause == nullptr) return 0;
  if (failure != nullptr) headroom::FillSizePrefixed(last, *failure);
  return 1;
}
