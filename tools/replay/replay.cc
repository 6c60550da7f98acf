#include "tools/replay/replay.h"

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "headroom/status_macros.h"
#include "headroom/tag.h"
#include "tools/compare/headroom_contender.h"
#include "tools/compare/job.h"
#include "tools/compare/lineup.h"
#include "tools/compare/size_search.h"
#include "tools/compare/trial.h"
#include "tools/model/history.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

// Nothing if the script is beyond any device.
std::optional<uint64_t> SmallestDevice(const Script& script,
                                       const Entrant& entrant) {
  if (script.calls.empty()) return 0;
  if (script.peak_live_bytes > SizeSearch::kMaxPeak) return std::nullopt;
  SizeSearch search(script, entrant.make);
  search.SearchDownwards();
  return search.smallest();
}

std::vector<Tag> TagsOf(const Recording& recording) {
  std::vector<Tag> tags;
  tags.reserve(recording.owners.size());
  for (const Recording::Owner& owner : recording.owners)
    tags.emplace_back(owner.name);
  return tags;
}

}  // namespace

double Replay::fragmentation() const {
  const uint64_t reserved = dump.statistics.peak_reserved_bytes;
  if (reserved <= job.script.peak_live_bytes) return 0;
  return static_cast<double>(reserved - job.script.peak_live_bytes) /
         static_cast<double>(reserved);
}

absl::StatusOr<Replay> ReplayThroughHeadroom(const Recording& recording,
                                             const ReplayOptions& options) {
  Replay replay = {.limit = options.limit};
  HEADROOM_ASSIGN_OR_RETURN(replay.job, JobOf(recording));
  const Script& script = replay.job.script;
  const Entrant& headroom =
      options.vmm ? kHeadroomEntrant : kHeadroomNoVmmEntrant;
  if (options.min_limit || recording.torch) {
    replay.min_limit = SmallestDevice(script, headroom);
  }
  if (options.min_limit && !replay.limit) replay.limit = replay.min_limit;
  if (recording.torch && replay.min_limit) {
    replay.pytorch = {*SmallestDevice(script, kPyTorchEntrant),
                      *SmallestDevice(script, kPyTorchExpandableEntrant),
                      MemoryOverTime(recording).peak().reserved};
  }

  HeadroomContender contender(script, replay.limit, options.vmm,
                              TagsOf(recording));
  if (const Script::Call* refused =
          Play(script.calls, contender,
               options.timeline ? &replay.timeline : nullptr)) {
    replay.refused = *refused;
    if (!replay.min_limit) replay.min_limit = SmallestDevice(script, headroom);
  }
  replay.dump = contender.Dump();
  return replay;
}

}  // namespace headroom
