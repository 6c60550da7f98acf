#include "allocator/report/trace_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/string_view.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/report/trace_format.h"
#include "headroom/stream.h"

namespace headroom {

absl::StatusOr<std::unique_ptr<TraceWriter>> TraceWriter::Open(
    const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot record to ", path, ": ", std::strerror(errno)));
  }
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(file);
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot record to ", path,
        ": another allocator is writing it; put %d (the device) or %p (the "
        "process) in the path"));
  }
  std::ignore = ftruncate(file, 0);  // A pipe has nothing to truncate.
  return absl::WrapUnique(new TraceWriter(file, path));
}

TraceWriter::TraceWriter(int file, std::string path)
    : file_(file), path_(std::move(path)), buffer_(kTraceHeader) {}

TraceWriter::~TraceWriter() {
  StopBuffering();
  close(file_);
}

void TraceWriter::Write(Action action, Range block, Stream stream,
                        absl::string_view owner) {
  constexpr size_t kFlushBytes = 64 << 10;
  thread_local const pid_t thread = gettid();

  const Hold hold(mutex_);
  const int64_t micros = absl::GetCurrentTimeNanos() / 1000;
  if (const int64_t second = micros / 1'000'000; second != clock_second_) {
    clock_second_ = second;
    clock_ = absl::FormatTime("%H:%M:%S.", absl::FromUnixSeconds(second),
                              absl::LocalTimeZone());
  }
  absl::StrAppend(&buffer_, thread, ",", clock_,
                  absl::Dec(micros % 1'000'000, absl::kZeroPad6));
  AppendTraceEvent(action, block, stream.is_legacy() ? 0 : stream.value(),
                   owner, buffer_);
  if (buffer_.size() >= kFlushBytes || action == Action::kFailure ||
      !buffering_) {
    Flush();
  }
}

void TraceWriter::StopBuffering() {
  const Hold hold(mutex_);
  buffering_ = false;
  Flush();
}

void TraceWriter::Flush() {
  for (std::string_view rest = buffer_; !rest.empty() && !broken_;) {
    const ssize_t written = write(file_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno != EINTR) {
      // A full disk should cost the trace, not the training run.
      broken_ = true;
      absl::FPrintF(stderr, "headroom: the trace %s ends here: %s\n", path_,
                    std::strerror(errno));
    }
  }
  buffer_.clear();
}

}  // namespace headroom
