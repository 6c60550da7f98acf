// Reads a trace while its job is still writing it.

#ifndef HEADROOM_TOOLS_TOP_FOLLOWER_H_
#define HEADROOM_TOOLS_TOP_FOLLOWER_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "tools/model/read/rmm_csv.h"
#include "tools/top/usage.h"

namespace headroom {

class Follower {
 public:
  explicit Follower(std::string path) : path_(std::move(path)) {}

  // Takes in the lines that have been completed since the last call. Starts
  // again if a new run has replaced the file.
  absl::Status CatchUp();
  // Whether a Headroom allocator still has the file open for recording.
  bool IsBeingWritten() const;

  const Usage& usage() const { return progress_.usage; }

 private:
  struct Progress {
    RmmCsv csv;
    Usage usage;
    uint64_t offset = 0;
    uint64_t lines = 0;
    std::string last_line;  // Ends at `offset`, unless the file was replaced.
  };

  // Returns whether there was a whole line.
  bool TakeLines(absl::string_view text);

  std::string path_;
  Progress progress_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_TOP_FOLLOWER_H_
