#include "tools/compare/job.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/bytes.h"
#include "tools/model/history.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

std::string Counted(uint64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

void NoteFailures(const Recording& recording, Job& job) {
  uint64_t largest_handled = 0;
  for (const Recording::Failure& failure : recording.failures) {
    if (failure.handled) {
      ++job.handled_failures;
      largest_handled = std::max(largest_handled, failure.requested);
      continue;
    }
    job.ends_in_failure = true;
    job.notes.push_back(absl::StrFormat(
        "The run ended when a request for %s failed, at %s %d. That request is "
        "played, but the job may have gone on to need more.",
        FormatBytes(failure.requested), recording.format.position,
        recording.events[failure.moment].position));
  }
  if (job.handled_failures == 0) return;
  job.notes.push_back(
      absl::StrFormat("The program handled %s, of up to %s, and went on "
                      "without that memory. So "
                      "do these figures.",
                      Counted(job.handled_failures, "failed request"),
                      FormatBytes(largest_handled)));
}

void NoteEarlierBlocks(const Recording& recording, Job& job) {
  if (job.live_before_recording > 0) {
    job.notes.push_back(absl::StrFormat(
        "The figures count %s that was live before recording began.%s",
        FormatBytes(job.live_before_recording),
        recording.reserved_at_start ? ""
                                    : " Such a block shows only when it is "
                                      "freed, so there may be more."));
  }
  uint64_t ignored = recording.unmatched_frees;
  for (const Recording::Block& block : recording.blocks) {
    if (block.predates_recording() && block.died != Recording::kNever)
      --ignored;
  }
  if (ignored == 0) return;
  job.notes.push_back(absl::StrCat("Ignored ", Counted(ignored, "free"),
                                   " of memory that was free already."));
}

}  // namespace

std::string Job::PlaceOf(const Script::Call& call) const {
  if (call.position == 0) return "the start";
  return absl::StrCat(format.position, " ", uint32_t{call.position});
}

std::string Job::Extent() const {
  return absl::StrCat(Counted(events, "event"), " on ",
                      Counted(script.streams.size(), "stream"));
}

void Job::AddTo(nlohmann::ordered_json& json) const {
  json.update({{"format", format.name},
               {"events", events},
               {"streams", script.streams.size()},
               {"unmatched_frees", unmatched_frees},
               {"peak_live_bytes", script.peak_live_bytes},
               {"live_before_trace_bytes", live_before_recording},
               {"ends_in_failure", ends_in_failure},
               {"handled_failures", handled_failures},
               {"notes", notes}});
}

absl::StatusOr<Job> JobOf(const Recording& recording) {
  if (recording.torch && recording.events.empty()) {
    return absl::InvalidArgumentError(
        "the snapshot has no events to replay. To record a history, call "
        "torch.cuda.memory._record_memory_history() before the work and "
        "_dump_snapshot() after it");
  }
  Job job = {.script = ScriptOf(recording),
             .format = recording.format,
             .events = recording.records,
             .unmatched_frees = recording.unmatched_frees,
             .live_before_recording = LiveBytesAt(recording, 0),
             .notes = recording.notes};
  NoteFailures(recording, job);
  NoteEarlierBlocks(recording, job);
  return job;
}

}  // namespace headroom
