#include "allocator/report/durable_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <string_view>
#include <tuple>

#include "absl/strings/str_format.h"
#include "allocator/base/range.h"

namespace headroom {
namespace {

// A closed pipe and a limit on file sizes each raise a signal that kills.
class ScopedQuietWrites {
 public:
  ScopedQuietWrites() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGPIPE);
    sigaddset(&signals_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals_, &outer_);
  }
  ScopedQuietWrites(const ScopedQuietWrites&) = delete;
  ScopedQuietWrites& operator=(const ScopedQuietWrites&) = delete;
  ~ScopedQuietWrites() { pthread_sigmask(SIG_SETMASK, &outer_, nullptr); }

  // After a call that failed.
  void DiscardSignal() const {
    const timespec now = {};
    sigtimedwait(&signals_, nullptr, &now);
  }

 private:
  sigset_t signals_{};
  sigset_t outer_{};
};

}  // namespace

DurableFile::~DurableFile() {
  StopMapping();
  close(file_);
}

bool DurableFile::MapMore() {
  constexpr uint64_t kLeastWindow = 1 << 17;  // Above any line and any page.
  constexpr uint64_t kLargestWindow = 1 << 22;
  if (!may_map_) return false;
  Unmap();
  const uint64_t begin = RoundDown(length_, sysconf(_SC_PAGESIZE));
  const uint64_t size = std::clamp(begin, kLeastWindow, kLargestWindow);
  const ScopedQuietWrites quiet;
  // With the blocks taken now, a full disk cannot fault a later store.
  void* window = fallocate(file_, 0, begin, size) == 0
                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED,
                            file_, begin)
                     : MAP_FAILED;
  if (window == MAP_FAILED) {
    quiet.DiscardSignal();
    StopMapping();
    return false;
  }
  window_ = {static_cast<char*>(window), size};
  room_ = window_.subspan(length_ - begin);
  return true;
}

void DurableFile::Unmap() {
  if (!window_.empty()) munmap(window_.data(), window_.size());
  window_ = room_ = {};
}

void DurableFile::StopMapping() {
  if (!std::exchange(may_map_, false)) return;
  Unmap();
  std::ignore = ftruncate(file_, length_);  // A pipe has no length.
  lseek(file_, length_, SEEK_SET);
}

void DurableFile::Write(std::string_view text) {
  const ScopedQuietWrites quiet;
  while (!text.empty() && !broken_) {
    const ssize_t written = write(file_, text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(written);
    } else if (errno != EINTR) {
      broken_ = true;
      absl::FPrintF(stderr, "headroom: the trace %s ends here: %s\n", path_,
                    std::strerror(errno));
      quiet.DiscardSignal();
    }
  }
}

}  // namespace headroom
