// Writes allocation events in RMM's CSV log format.

#ifndef HEADROOM_ALLOCATOR_REPORT_TRACE_WRITER_H_
#define HEADROOM_ALLOCATOR_REPORT_TRACE_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/report/trace_format.h"
#include "headroom/stream.h"

namespace headroom {

// Thread-safe. It keeps its own buffer, because a forked child would write
// stdio's out a second time.
class TraceWriter {
 public:
  using Action = TraceAction;

  // Refuses a file that another writer has open.
  static absl::StatusOr<std::unique_ptr<TraceWriter>> Open(
      const std::string& path);

  TraceWriter(const TraceWriter&) = delete;
  TraceWriter& operator=(const TraceWriter&) = delete;
  ~TraceWriter();

  // A failure is flushed at once, since the program may be about to die of it.
  void Write(Action action, Range block, Stream stream,
             absl::string_view owner = {});
  // Flushes, and from now on writes each line as it comes.
  void StopBuffering();

 private:
  TraceWriter(int file, std::string path);

  void Flush() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const int file_;
  const std::string path_;
  Mutex mutex_;
  std::string buffer_ ABSL_GUARDED_BY(mutex_);
  bool buffering_ ABSL_GUARDED_BY(mutex_) = true;
  bool broken_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t clock_second_ ABSL_GUARDED_BY(mutex_) = -1;
  std::string clock_ ABSL_GUARDED_BY(mutex_);  // That second as "HH:MM:SS."
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_REPORT_TRACE_WRITER_H_
