// What a recording asks of any allocator.

#ifndef HEADROOM_TOOLS_COMPARE_JOB_H_
#define HEADROOM_TOOLS_COMPARE_JOB_H_

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"

namespace headroom {

struct Job {
  // "at least " if the run ended in a failure, and so would have asked for
  // more.
  const char* AtLeast() const { return ends_in_failure ? "at least " : ""; }
  // "line 12", or "the start" for a block from before the recording.
  std::string PlaceOf(const Script::Call& call) const;
  // "82497 events on 1 stream".
  std::string Extent() const;
  void AddTo(nlohmann::ordered_json& json) const;

  Script script;
  Recording::Format format;
  uint64_t events = 0;
  uint64_t unmatched_frees = 0;
  uint64_t live_before_recording = 0;
  uint64_t handled_failures = 0;
  bool ends_in_failure = false;
  std::vector<std::string> notes;  // What a reader of the figures should know.
};

// Fails for a snapshot that was taken with no history.
absl::StatusOr<Job> JobOf(const Recording& recording);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_JOB_H_
