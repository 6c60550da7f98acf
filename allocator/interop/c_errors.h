// How a status reaches a C caller.

#ifndef HEADROOM_ALLOCATOR_INTEROP_C_ERRORS_H_
#define HEADROOM_ALLOCATOR_INTEROP_C_ERRORS_H_

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>

#include "absl/status/status.h"
#include "headroom/headroom.h"
#include "headroom/out_of_memory.h"

namespace headroom {

headroom_failure ToC(const OutOfMemory& failure);

// Makes an error this thread's last one, and returns its code.
headroom_status ReportToC(const absl::Status& status);

// The same for what `body` returns or throws, since C cannot unwind.
template <typename Body>
headroom_status RunForC(Body body) {
  try {
    return ReportToC(body());
  } catch (const std::bad_alloc&) {
    return ReportToC(absl::Status(absl::StatusCode::kInternal, ""));
  } catch (const std::exception& error) {
    return ReportToC(absl::InternalError(error.what()));
  }
}

// Copies as much of `full` as the caller's version of the struct has room for.
template <typename Struct>
void FillSizePrefixed(Struct full, Struct& out) {
  full.struct_size = out.struct_size;
  std::memcpy(&out, &full, std::min(out.struct_size, sizeof(Struct)));
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_INTEROP_C_ERRORS_H_
