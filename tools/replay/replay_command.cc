// `headroom replay`.

#include <CLI/App.hpp>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/statistics.h"
#include "headroom/status_macros.h"
#include "tools/command.h"
#include "tools/explain/explanation.h"
#include "tools/explain/headroom_dump.h"
#include "tools/explain/incident.h"
#include "tools/explain/page/page.h"
#include "tools/model/history.h"
#include "tools/model/input_file.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"
#include "tools/replay/replay.h"

namespace headroom {
namespace {

struct ReplayFlags {
  std::string trace;
  std::optional<uint64_t> limit;
  bool min_limit = false;
  bool no_vmm = false;
  std::string dump;
  std::string html;
  std::optional<uint64_t> device;
  bool json = false;
};

// Both sides count the blocks that were live before the trace began.
struct PyTorchComparison {
  uint64_t pytorch_reserved = 0;
  uint64_t headroom_needs = 0;
  uint64_t live_before_trace = 0;
};

struct ReplayReport {
  ReplayResult result;
  std::optional<uint64_t> limit;
  std::optional<uint64_t> min_limit;
  std::optional<PyTorchComparison> pytorch;  // If the trace is a snapshot's.
};

absl::StatusOr<PyTorchComparison> Compare(const Recording& recording,
                                          bool vmm) {
  PyTorchComparison comparison = {
      .pytorch_reserved = MemoryOverTime(recording).peak().reserved,
      .live_before_trace = LiveBytesAt(recording, 0)};
  HEADROOM_ASSIGN_OR_RETURN(comparison.headroom_needs,
                            FindMinimumLimit(recording, vmm));
  return comparison;
}

std::string Describe(const PyTorchComparison& comparison) {
  return absl::StrFormat("PyTorch reserved %s; Headroom needs %s.",
                         FormatBytes(comparison.pytorch_reserved),
                         FormatBytes(comparison.headroom_needs));
}

void PrintJson(const ReplayReport& report) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](std::optional<uint64_t> value) {
    return value ? Json(*value) : Json();
  };
  const ReplayResult& result = report.result;
  const Statistics& statistics = result.snapshot.statistics;
  Json json = {{"completed", result.completed()},
               {"events", result.events},
               {"streams", result.streams},
               {"unmatched_frees", result.unmatched_frees},
               {"limit_bytes", or_null(report.limit)},
               {"min_limit_bytes", or_null(report.min_limit)},
               {"peak_live_bytes", result.peak_live_bytes},
               {"peak_reserved_bytes", statistics.peak_reserved_bytes},
               {"fragmentation", result.fragmentation()},
               {"driver_calls", statistics.driver_calls},
               {"remapped_bytes", statistics.remapped_bytes}};
  if (const auto& pytorch = report.pytorch) {
    json["pytorch_reserved_bytes"] = pytorch->pytorch_reserved;
    json["headroom_needs_bytes"] = pytorch->headroom_needs;
    json["live_before_trace_bytes"] = pytorch->live_before_trace;
  }
  if (const auto& failure = result.snapshot.failure) {
    json["failure"] = {{"line", result.failed_line},
                       {"cause", CauseName(failure->cause)},
                       {"requested_bytes", failure->requested_bytes},
                       {"shortfall_bytes", failure->shortfall_bytes}};
  }
  absl::PrintF("%s\n", json.dump());
}

void PrintText(const ReplayReport& report) {
  const ReplayResult& result = report.result;
  const Statistics& statistics = result.snapshot.statistics;
  const auto size_row = [](const char* name, uint64_t bytes) {
    absl::PrintF("  %-14s %11s  (%d bytes)\n", name, FormatBytes(bytes), bytes);
  };
  if (result.completed()) {
    absl::PrintF("Completed");
  } else {
    absl::PrintF("Ran out of memory at %s %d",
                 report.pytorch ? "event" : "line", result.failed_line);
  }
  absl::PrintF(": %d events on %d stream%s\n", result.events, result.streams,
               result.streams == 1 ? "" : "s");
  if (report.limit) size_row("limit", *report.limit);
  if (report.min_limit) size_row("smallest limit", *report.min_limit);
  size_row("peak live", result.peak_live_bytes);
  size_row("peak reserved", statistics.peak_reserved_bytes);
  if (result.completed()) {
    absl::PrintF("  %-14s %10.2f%%  of the peak reserved%s\n", "fragmentation",
                 100 * result.fragmentation(),
                 report.limit ? "" : ", with no limit to press it down");
  }
  absl::PrintF("  %-14s %11d  (%s remapped)\n", "driver calls",
               statistics.driver_calls, FormatBytes(statistics.remapped_bytes));
  if (result.unmatched_frees > 0) {
    absl::PrintF(
        "Ignored %d free(s) of blocks that were not live. If the trace starts "
        "mid-run, the program needed more than this.\n",
        result.unmatched_frees);
  }
  if (report.pytorch) absl::PrintF("%s\n", Describe(*report.pytorch));
  if (!result.completed()) absl::PrintF("\n%s", result.snapshot.ToText());
}

absl::StatusOr<ReplayReport> Play(const Recording& recording,
                                  const ReplayFlags& flags) {
  ReplayReport report = {.limit = flags.limit};
  if (flags.min_limit) {
    HEADROOM_ASSIGN_OR_RETURN(report.min_limit,
                              FindMinimumLimit(recording, !flags.no_vmm));
    if (!report.limit) report.limit = report.min_limit;
  }
  HEADROOM_ASSIGN_OR_RETURN(
      report.result, Replay(recording, {.limit = report.limit,
                                        .vmm = !flags.no_vmm,
                                        .timeline = !flags.html.empty()}));
  if (recording.torch) {
    HEADROOM_ASSIGN_OR_RETURN(report.pytorch,
                              Compare(recording, !flags.no_vmm));
  }
  return report;
}

absl::Status WriteReplayPage(const ReplayReport& report,
                             const std::string& path) {
  Incident incident = HeadroomIncident(report.result.snapshot);
  incident.format = {"headroom_replay", "Replay through Headroom"};
  incident.timeline = report.result.timeline;
  if (report.pytorch) incident.notes.push_back(Describe(*report.pytorch));
  return WritePage(Explain(std::move(incident)), path);
}

absl::StatusOr<ExitCode> RunReplay(const ReplayFlags& flags) {
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.trace, flags.dump));
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.trace, flags.html));
  HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(flags.dump, flags.html));
  HEADROOM_ASSIGN_OR_RETURN(const Recording recording,
                            ReadRecording(flags.trace, flags.device));
  HEADROOM_ASSIGN_OR_RETURN(const ReplayReport report, Play(recording, flags));
  if (!flags.dump.empty()) {
    HEADROOM_RETURN_IF_ERROR(report.result.snapshot.WriteTo(flags.dump));
  }
  if (!flags.html.empty()) {
    HEADROOM_RETURN_IF_ERROR(WriteReplayPage(report, flags.html));
  }
  (flags.json ? PrintJson : PrintText)(report);
  return report.result.completed() ? ExitCode::kDone : ExitCode::kDidNotFit;
}

CommandAction DefineReplay(CLI::App& app) {
  auto flags = std::make_shared<ReplayFlags>();
  app.add_option("TRACE", flags->trace,
                 "An RMM CSV log or a PyTorch memory snapshot, plain or "
                 "gzipped; - is standard input")
      ->required();
  AddSizeOption(app, "--limit", flags->limit, "The size of the device");
  app.add_flag("--min-limit", flags->min_limit,
               "Find the smallest limit that completes");
  app.add_flag("--no-vmm", flags->no_vmm,
               "Take memory in fixed regions, without page mapping");
  app.add_option("--dump", flags->dump,
                 "Write the memory state at the failure, or else at the end")
      ->type_name("FILE");
  app.add_option("--html", flags->html, "Write a page that shows the replay")
      ->type_name("FILE");
  app.add_option("--device", flags->device, "The GPU to play from a snapshot")
      ->type_name("N");
  app.add_flag("--json", flags->json, "Print one JSON object");
  return [flags] { return RunReplay(*flags); };
}

const Command kReplay("replay", "Play an allocation trace; needs no GPU",
                      DefineReplay);

}  // namespace
}  // namespace headroom
