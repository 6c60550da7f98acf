// `headroom replay`.

#include <CLI/App.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "headroom/status_macros.h"
#include "tools/command.h"
#include "tools/explain/explanation.h"
#include "tools/explain/headroom_dump.h"
#include "tools/explain/incident.h"
#include "tools/explain/page/page.h"
#include "tools/model/input_file.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"
#include "tools/replay/replay.h"
#include "tools/replay/replay_text.h"

namespace headroom {
namespace {

struct ReplayFlags {
  std::string trace;
  ReplayOptions options;
  std::string dump;
  std::string html;
  std::optional<uint64_t> device;
  bool json = false;
};

absl::Status WriteReplayPage(const Replay& replay, const std::string& path) {
  Incident incident = HeadroomIncident(replay.dump);
  incident.format = {"headroom_replay", "Replay through Headroom"};
  incident.timeline = replay.timeline;
  if (const auto diagnosis = OverridingDiagnosis(replay))
    incident.stated = diagnosis;
  incident.notes = Findings(replay);
  return WritePage(Explain(std::move(incident)), path);
}

absl::StatusOr<ExitCode> RunReplay(ReplayFlags flags) {
  flags.options.timeline = !flags.html.empty();
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.trace, flags.dump));
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.trace, flags.html));
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.dump, flags.html));
  HEADROOM_ASSIGN_OR_RETURN(const Recording recording,
                            ReadRecording(flags.trace, flags.device));
  HEADROOM_ASSIGN_OR_RETURN(const Replay replay,
                            ReplayThroughHeadroom(recording, flags.options));
  if (!flags.dump.empty()) {
    HEADROOM_RETURN_IF_ERROR(replay.dump.WriteTo(flags.dump));
  }
  if (!flags.html.empty()) {
    HEADROOM_RETURN_IF_ERROR(WriteReplayPage(replay, flags.html));
  }
  absl::PrintF("%s", flags.json ? ToJson(replay) : ToText(replay));
  return replay.completed() ? ExitCode::kDone : ExitCode::kDidNotFit;
}

CommandAction DefineReplay(CLI::App& app) {
  auto flags = std::make_shared<ReplayFlags>();
  AddRecordingArguments(app, flags->trace, flags->device);
  AddSizeOption(app, "--limit", flags->options.limit, "The size of the device");
  app.add_flag("--min-limit", flags->options.min_limit,
               "Find the smallest limit that completes");
  app.add_flag_callback(
      "--no-vmm", [flags] { flags->options.vmm = false; },
      "Take memory in fixed regions, without page mapping");
  app.add_option("--dump", flags->dump,
                 "Write the memory state at the failure, or else at the end")
      ->type_name("FILE");
  app.add_option("--html", flags->html, "Write a page that shows the replay")
      ->type_name("FILE");
  app.add_flag("--json", flags->json, "Print one JSON object");
  return [flags] { return RunReplay(*flags); };
}

const Command kReplay("replay", "Play an allocation trace; needs no GPU",
                      DefineReplay);

}  // namespace
}  // namespace headroom
