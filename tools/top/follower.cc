#include "tools/top/follower.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"
#include "tools/model/read/rmm_csv.h"

namespace headroom {
namespace {

constexpr size_t kBlockBytes = 256 * kKiB;
constexpr char kNotATrace[] =
    "not a trace in plain CSV, as `headroom run --record` writes";

}  // namespace

absl::Status Follower::CatchUp() try {
  const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw std::invalid_argument(std::strerror(errno));
  const absl::Cleanup closer = [file] { close(file); };
  std::string block(kBlockBytes, '\0');
  for (;;) {
    const size_t known = progress_.last_line.size();
    const ssize_t count = pread(file, block.data(), block.size(),
                                static_cast<off_t>(progress_.offset - known));
    if (count < 0) throw std::invalid_argument(std::strerror(errno));
    absl::string_view text(block.data(), count);
    if (!absl::StartsWith(text, progress_.last_line)) {
      progress_ = {};
      continue;
    }
    // The writer keeps zeros ahead of its last line.
    text = text.substr(known, text.find('\0', known) - known);
    if (TakeLines(text)) continue;
    if (known + text.size() == kBlockBytes) {
      throw std::invalid_argument("a line is too long for a trace");
    }
    const bool awaits_header = progress_.lines == 0 &&
                               absl::StartsWith("Thread,", text.substr(0, 7)) &&
                               !absl::StrContains(text, '\r');
    if (progress_.csv.has_header() || awaits_header) return absl::OkStatus();
    throw std::invalid_argument(kNotATrace);
  }
} catch (const std::invalid_argument& error) {
  return absl::InvalidArgumentError(absl::StrCat(path_, ": ", error.what()));
}

bool Follower::TakeLines(absl::string_view text) try {
  absl::string_view line;
  for (size_t end; (end = text.find('\n')) != absl::string_view::npos;) {
    line = text.substr(0, end + 1);
    ++progress_.lines;
    if (const auto row = progress_.csv.Read(line.substr(0, end))) {
      progress_.usage.Add(*row);
    }
    progress_.offset += line.size();
    text.remove_prefix(line.size());
  }
  if (line.empty()) return false;
  progress_.last_line = std::string(line);
  return progress_.csv.has_header();
} catch (const std::invalid_argument& error) {
  throw std::invalid_argument(
      absl::StrCat("line ", progress_.lines, ": ", error.what()));
}

bool Follower::IsBeingWritten() const {
  const int file = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
  const bool locked =
      file >= 0 && flock(file, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (file >= 0) close(file);
  return locked;
}

}  // namespace headroom
