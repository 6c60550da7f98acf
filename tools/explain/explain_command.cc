// `headroom explain`.

#include <unistd.h>

#include <CLI/App.hpp>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "headroom/status_macros.h"
#include "tools/command.h"
#include "tools/explain/diff.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/json.h"
#include "tools/explain/load.h"
#include "tools/explain/page/page.h"
#include "tools/explain/text.h"
#include "tools/model/input_file.h"

namespace headroom {
namespace {

struct ExplainFlags {
  std::string file = "-";
  std::string diff;
  std::string html;
  std::optional<uint64_t> device;
  std::optional<uint64_t> at;
  std::optional<uint64_t> limit;
  bool stacks = false;
  bool json = false;
};

ExitCode Print(const std::string& answer) {
  absl::PrintF("%s", answer);
  return ExitCode::kDone;
}

absl::StatusOr<ExitCode> RunExplain(const ExplainFlags& flags) {
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.file, flags.html));
  if (flags.file == "-" && isatty(STDIN_FILENO) != 0) {
    std::fputs("Paste the log, then press Enter and Ctrl-D.\n", stderr);
  }
  HEADROOM_ASSIGN_OR_RETURN(Incident incident,
                            LoadIncident(flags.file, flags.device, flags.at));
  if (!flags.diff.empty()) {
    HEADROOM_ASSIGN_OR_RETURN(const Incident later,
                              LoadIncident(flags.diff, flags.device));
    HEADROOM_ASSIGN_OR_RETURN(const Growth growth, Diff(incident, later));
    return Print(flags.json ? ToJson(growth) + "\n" : ToText(growth));
  }
  if (flags.limit) incident.figures.capacity = flags.limit;
  const Explanation explanation = Explain(std::move(incident));
  if (!flags.html.empty()) {
    HEADROOM_RETURN_IF_ERROR(WritePage(explanation, flags.html));
  }
  return Print(flags.json ? ToJson(explanation) + "\n"
                          : ToText(explanation, flags.stacks));
}

CommandAction DefineExplain(CLI::App& app) {
  auto flags = std::make_shared<ExplainFlags>();
  app.add_option("FILE", flags->file,
                 "A log, a dump, a snapshot or a trace, plain or gzipped; "
                 "by default standard input");
  CLI::Option* html =
      app.add_option("--html", flags->html,
                     "Also write a page with a timeline and a map")
          ->type_name("FILE");
  app.add_option("--diff", flags->diff,
                 "Show what grew from FILE to this later one, by owner")
      ->type_name("LATER")
      ->excludes(html);
  app.add_option("--device", flags->device,
                 "The GPU to read from a PyTorch snapshot")
      ->type_name("N");
  app.add_option(
         "--at", flags->at,
         "Show the moment just after this event, or this line of a CSV trace")
      ->type_name("EVENT")
      ->check(CLI::NonNegativeNumber.description(""));
  AddSizeOption(app, "--limit", flags->limit,
                "The device's size, where the file does not give it");
  app.add_flag("--stacks", flags->stacks, "Print each owner's whole stack");
  app.add_flag("--json", flags->json, "Print one JSON object");
  return [flags] { return RunExplain(*flags); };
}

const Command kExplain("explain",
                       "Say why a GPU ran out of memory, and what to do",
                       DefineExplain);

}  // namespace
}  // namespace headroom
