#include "allocator/report/trace_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <system_error>
#include <tuple>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace headroom {

absl::StatusOr<std::unique_ptr<TraceWriter>> TraceWriter::Open(
    const std::string& path, OwnerNamer name_of) {
  // A pipe that this process could read would never report its reader gone.
  std::error_code absent;
  const bool shared = std::filesystem::is_other(path, absent);
  std::filesystem::path own = path;
  for (int copy = 2;; ++copy) {
    const int file = open(
        own.c_str(), (shared ? O_WRONLY : O_RDWR) | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) {
      return absl::InvalidArgumentError(absl::StrCat(
          "cannot record to ", own.string(), ": ", std::strerror(errno)));
    }
    if (shared || flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) {
      if (copy > 2) {
        absl::FPrintF(stderr, "headroom: %s is in use, so recording to %s\n",
                      path, own.string());
      }
      std::ignore = ftruncate(file, 0);  // A pipe has nothing to truncate.
      return absl::WrapUnique(new TraceWriter(file, own, name_of));
    }
    close(file);
    own = path;
    own.replace_extension(absl::StrCat(copy, own.extension().string()));
  }
}

TraceWriter::TraceWriter(int file, const std::string& path, OwnerNamer name_of)
    : name_of_(name_of), file_(file, path) {
  file_.Append(kTraceHeader);
}

void TraceWriter::Write(Action action, Range block, Stream stream,
                        uint32_t owner) try {
  thread_local const pid_t thread = gettid();
  const Hold hold(lock_);
  const int64_t micros = absl::GetCurrentTimeNanos() / 1000;
  if (const int64_t second = micros / 1'000'000; second != clock_second_) {
    clock_ = absl::FormatTime("%H:%M:%S.", absl::FromUnixSeconds(second),
                              absl::LocalTimeZone());
    clock_second_ = second;
  }
  if (owner >= endings_.size()) endings_.resize(owner + 1);
  if (endings_[owner].empty()) endings_[owner] = TraceEnding(name_of_(owner));
  line_.clear();
  absl::StrAppend(&line_, thread, ",", clock_,
                  absl::Dec(micros % 1'000'000, absl::kZeroPad6));
  AppendTraceFields(action, block, stream.is_legacy() ? 0 : stream.value(),
                    line_);
  file_.Append(line_ += endings_[owner]);
} catch (const std::bad_alloc&) {
  std::fputs("headroom: the host is out of memory, so the trace lacks a line\n",
             stderr);
}

void TraceWriter::Finish() {
  const Hold hold(lock_);
  file_.StopMapping();
}

}  // namespace headroom
