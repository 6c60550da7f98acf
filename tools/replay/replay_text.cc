#include "tools/replay/replay_text.h"

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/snapshot.h"
#include "headroom/statistics.h"
#include "tools/compare/job.h"
#include "tools/replay/replay.h"

namespace headroom {
namespace {

std::string WhatItNeeds(const Replay& replay) {
  const Job& job = replay.job;
  const uint64_t peak = job.script.peak_live_bytes;
  std::string text = absl::StrCat(
      "The whole trace needs ", replay.min_limit ? job.AtLeast() : "at least ",
      FormatBytes(replay.min_limit.value_or(peak)));
  if (replay.ExcessOverLimit() > 0) {
    absl::StrAppendFormat(
        &text, ": its live blocks alone are %s over the %s limit",
        FormatBytes(replay.ExcessOverLimit()), FormatBytes(*replay.limit));
  }
  return text + ".";
}

std::string Figures(const Replay& replay) {
  const Statistics& statistics = replay.dump.statistics;
  std::string text;
  const auto size_row = [&](const char* name, uint64_t bytes) {
    absl::StrAppendFormat(&text, "  %-14s %11s  (%d bytes)\n", name,
                          FormatBytes(bytes), bytes);
  };
  if (replay.limit) size_row("limit", *replay.limit);
  if (replay.min_limit) size_row("smallest limit", *replay.min_limit);
  size_row("peak live", replay.job.script.peak_live_bytes);
  size_row("peak reserved", statistics.peak_reserved_bytes);
  if (replay.completed()) {
    absl::StrAppendFormat(
        &text, "  %-14s %10.2f%%  of the peak reserved%s\n", "fragmentation",
        100 * replay.fragmentation(),
        replay.limit ? "" : ", with no limit to press it down");
  }
  absl::StrAppendFormat(&text, "  %-14s %11d  (%s remapped)\n", "driver calls",
                        statistics.driver_calls,
                        FormatBytes(statistics.remapped_bytes));
  return text;
}

}  // namespace

std::vector<std::string> Findings(const Replay& replay) {
  std::vector<std::string> findings;
  if (replay.min_limit || replay.job.ends_in_failure || !replay.completed()) {
    findings.push_back(WhatItNeeds(replay));
  }
  if (replay.pytorch) {
    findings.push_back(absl::StrFormat(
        "A model of PyTorch needs %s%s, or %s with expandable segments.",
        replay.job.AtLeast(), FormatBytes(replay.pytorch->needs),
        FormatBytes(replay.pytorch->expandable_needs)));
  }
  findings.insert(findings.end(), replay.job.notes.begin(),
                  replay.job.notes.end());
  return findings;
}

std::optional<Diagnosis> OverridingDiagnosis(const Replay& replay) {
  if (replay.completed() || replay.ExcessOverLimit() == 0) return std::nullopt;
  const Cause cause = replay.dump.failure->cause;
  if (cause == Cause::kExhausted || cause == Cause::kRequestTooLarge)
    return std::nullopt;
  return Diagnosis{
      Cause::kExhausted,
      absl::StrFormat("the trace's %s of live blocks exceed the %s limit by %s",
                      FormatBytes(replay.job.script.peak_live_bytes),
                      FormatBytes(*replay.limit),
                      FormatBytes(replay.ExcessOverLimit())),
      replay.ExcessOverLimit()};
}

std::string ToText(const Replay& replay) {
  std::string text;
  for (const std::string& finding : Findings(replay))
    absl::StrAppend(&text, finding, "\n");
  absl::StrAppend(&text,
                  replay.completed() ? "Completed"
                                     : "Ran out of memory at " +
                                           replay.job.PlaceOf(*replay.refused),
                  ": ", replay.job.Extent(), "\n", Figures(replay));
  if (replay.completed()) return text;
  Snapshot dump = replay.dump;
  if (const std::optional<Diagnosis> diagnosis = OverridingDiagnosis(replay)) {
    absl::StrAppendFormat(&text, "\nOut of memory (%s): %s.\n",
                          CauseName(diagnosis->cause), diagnosis->arithmetic);
    dump.failure.reset();
  }
  return absl::StrCat(text, "\n", dump.ToText());
}

std::string ToJson(const Replay& replay) {
  using Json = nlohmann::ordered_json;
  const auto or_null = [](std::optional<uint64_t> value) {
    return value ? Json(*value) : Json();
  };
  const Statistics& statistics = replay.dump.statistics;
  Json json = {{"completed", replay.completed()},
               {"limit_bytes", or_null(replay.limit)},
               {"min_limit_bytes", or_null(replay.min_limit)},
               {"peak_reserved_bytes", statistics.peak_reserved_bytes},
               {"fragmentation", replay.fragmentation()},
               {"driver_calls", statistics.driver_calls},
               {"remapped_bytes", statistics.remapped_bytes}};
  replay.job.AddTo(json);
  if (const auto& pytorch = replay.pytorch) {
    json["headroom_needs_bytes"] = *replay.min_limit;
    json["pytorch_needs_bytes"] = pytorch->needs;
    json["pytorch_expandable_needs_bytes"] = pytorch->expandable_needs;
    json["pytorch_reserved_bytes"] = pytorch->reserved;
  }
  if (const auto& failure = replay.dump.failure) {
    const Diagnosis diagnosis = OverridingDiagnosis(replay).value_or(
        Diagnosis{failure->cause, "", failure->shortfall_bytes});
    json["failure"] = {{"line", uint32_t{replay.refused->position}},
                       {"cause", CauseName(diagnosis.cause)},
                       {"requested_bytes", failure->requested_bytes},
                       {"shortfall_bytes", or_null(diagnosis.shortfall)}};
  }
  return json.dump() + "\n";
}

}  // namespace headroom
