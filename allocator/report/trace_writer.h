// Writes allocation events in RMM's CSV log format.

#ifndef HEADROOM_ALLOCATOR_REPORT_TRACE_WRITER_H_
#define HEADROOM_ALLOCATOR_REPORT_TRACE_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/report/durable_file.h"
#include "allocator/report/trace_format.h"
#include "headroom/stream.h"

namespace headroom {

// Thread-safe. A line is in the file by the time Write() returns.
class TraceWriter {
 public:
  using Action = TraceAction;
  // Owners are small numbers, and zero is none.
  using OwnerNamer = std::string (*)(uint32_t owner);

  // If another writer has the file, takes NAME.2.EXTENSION, and so on.
  static absl::StatusOr<std::unique_ptr<TraceWriter>> Open(
      const std::string& path, OwnerNamer name_of);

  void Write(Action action, Range block, Stream stream, uint32_t owner = 0);
  // Leaves a tidy file, though later lines are still added.
  void Finish();

 private:
  TraceWriter(int file, const std::string& path, OwnerNamer name_of);

  const OwnerNamer name_of_;
  SpinLock lock_;
  DurableFile file_ ABSL_GUARDED_BY(lock_);
  std::string line_ ABSL_GUARDED_BY(lock_);
  // What follows each owner's last comma, or empty if it has not been met.
  std::vector<std::string> endings_ ABSL_GUARDED_BY(lock_);
  int64_t clock_second_ ABSL_GUARDED_BY(lock_) = -1;
  std::string clock_ ABSL_GUARDED_BY(lock_);  // That second as "HH:MM:SS."
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_REPORT_TRACE_WRITER_H_
