// Gives arbitrary bytes to the reader that their first byte suggests, and takes
// whatever comes out all the way to text.

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"
#include "headroom/snapshot.h"
#include "tools/compare/peers/peers.h"
#include "tools/compare/size_search.h"
#include "tools/compare/trial.h"
#include "tools/explain/explanation.h"
#include "tools/explain/headroom_dump.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/read_log.h"
#include "tools/explain/recorded_incident.h"
#include "tools/explain/text.h"
#include "tools/model/read/pickle.h"
#include "tools/model/read/torch_snapshot.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

absl::StatusOr<Recording> ReadAsFile(absl::string_view bytes) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 ||
      pwrite(file, bytes.data(), bytes.size(), 0) < 0) {
    std::abort();
  }
  return ReadRecording(absl::StrCat("/proc/self/fd/", file));
}

// A file would be given room for a large pickle, which is slow under ASan.
absl::StatusOr<Recording> ReadPickle(absl::string_view bytes) try {
  return ReadTorchSnapshot(ParsePickle(bytes), {});
} catch (const std::invalid_argument& error) {
  return absl::InvalidArgumentError(error.what());
}

void PlayThroughPeers(const Script& script) {
  if (script.calls.empty() || script.peak_live_bytes > SizeSearch::kMaxPeak)
    return;
  for (const auto make : {ModelPyTorch, ModelPyTorchExpandable,
                          ModelTensorFlowBfc, ModelRmmPool, ModelCub}) {
    // Just enough room that the caches are emptied, and none at all.
    RunTrial(script, make, script.peak_live_bytes + 24 * kMiB);
    if (!RunTrial(script, make, script.peak_live_bytes - 1).refusal)
      std::abort();
  }
}

std::optional<Incident> Read(absl::string_view bytes) {
  if (StartsRecording(bytes)) {
    const absl::StatusOr<Recording> recording =
        absl::StartsWith(bytes, "\x80") ? ReadPickle(bytes) : ReadAsFile(bytes);
    if (!recording.ok()) return std::nullopt;
    PlayThroughPeers(ScriptOf(*recording));
    return RecordedIncident(*recording);
  }
  if (absl::StartsWith(bytes, "{")) {
    const absl::StatusOr<Snapshot> dump =
        Snapshot::FromJson({bytes.data(), bytes.size()});
    if (!dump.ok()) return std::nullopt;
    return HeadroomIncident(*dump);
  }
  return ReadLog("", [&](std::string& text) {
    const absl::string_view block = bytes.substr(0, 700);
    absl::StrAppend(&text, block);
    bytes.remove_prefix(block.size());
    return !block.empty();
  });
}

void Check(absl::string_view bytes) {
  std::optional<Incident> incident = Read(bytes);
  if (!incident) return;
  const Explanation explanation = Explain(*std::move(incident));
  if (explanation.advice.empty()) std::abort();
  for (const char c : ToText(explanation)) {
    if (absl::ascii_iscntrl(c) && c != '\n') std::abort();
  }
}

}  // namespace
}  // namespace headroom

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  headroom::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
