// `headroom compare`.

#include <CLI/App.hpp>
#include <algorithm>
#include <atomic>
#include <cstddef>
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
#include "tools/compare/comparison.h"
#include "tools/compare/job.h"
#include "tools/compare/lineup.h"
#include "tools/compare/page.h"
#include "tools/compare/text.h"
#include "tools/model/input_file.h"
#include "tools/model/output_file.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

struct CompareFlags {
  std::string trace;
  std::optional<uint64_t> limit;
  std::string html;
  std::optional<uint64_t> device;
  bool json = false;
};

absl::StatusOr<Job> ReadJob(const CompareFlags& flags) {
  HEADROOM_ASSIGN_OR_RETURN(const Recording recording,
                            ReadRecording(flags.trace, flags.device));
  return JobOf(recording);
}

absl::StatusOr<Comparison> CompareWithProgress(Job job,
                                               std::optional<uint64_t> limit) {
  // A shorter trace is done in a second or two.
  constexpr size_t kLongTrace = 200'000;
  if (job.script.calls.size() < kLongTrace)
    return Compare(std::move(job), limit);
  absl::FPrintF(stderr, "Sizing %d allocators on %s...\n", kLineup.size(),
                job.Extent());
  std::atomic<int> done = 0;
  return Compare(std::move(job), limit, [&](const Entrant& entrant) {
    absl::FPrintF(stderr, "  %d of %d: %s\n", ++done, kLineup.size(),
                  entrant.title);
  });
}

absl::StatusOr<ExitCode> RunCompare(const CompareFlags& flags) {
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.trace, flags.html));
  HEADROOM_ASSIGN_OR_RETURN(Job job, ReadJob(flags));
  HEADROOM_ASSIGN_OR_RETURN(const Comparison comparison,
                            CompareWithProgress(std::move(job), flags.limit));
  absl::PrintF("%s", flags.json ? ToJson(comparison) : ToText(comparison));
  if (!flags.html.empty()) {
    OutputFile page(flags.html);
    page.Write(ToPage(comparison));
    HEADROOM_RETURN_IF_ERROR(page.Close());
  }
  return std::ranges::any_of(comparison.standings, &Standing::completed)
             ? ExitCode::kDone
             : ExitCode::kDidNotFit;
}

CommandAction DefineCompare(CLI::App& app) {
  auto flags = std::make_shared<CompareFlags>();
  AddRecordingArguments(app, flags->trace, flags->device);
  AddSizeOption(app, "--limit", flags->limit,
                "Also say who fits a device of this size, and why others fail");
  app.add_option("--html", flags->html, "Also write a page with plots")
      ->type_name("FILE");
  app.add_flag("--json", flags->json, "Print one JSON object");
  return [flags] { return RunCompare(*flags); };
}

const Command kCompare(
    "compare",
    "Say how much memory a job needs with each allocator; needs no GPU",
    DefineCompare);

}  // namespace
}  // namespace headroom
