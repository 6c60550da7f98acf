#include "tools/compare/text.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "headroom/bytes.h"
#include "tools/compare/comparison.h"
#include "tools/compare/contender.h"
#include "tools/compare/job.h"
#include "tools/compare/trial.h"

namespace headroom {
namespace {

using Json = nlohmann::ordered_json;

const char* CauseOf(const FailedRequest& refusal) {
  if (refusal.cause() == FailedRequest::Cause::kExhausted) return "exhausted";
  return refusal.cause() == FailedRequest::Cause::kRounding ? "rounding"
                                                            : "fragmentation";
}

std::string Why(const FailedRequest& refusal) {
  const std::string request = FormatBytes(refusal.call.bytes) + " requested";
  switch (refusal.cause()) {
    case FailedRequest::Cause::kFragmentation:
      return absl::StrFormat(
          "%s with %s free, but %s", request, FormatBytes(refusal.free),
          refusal.largest_free < refusal.call.bytes
              ? "the largest piece is " + FormatBytes(refusal.largest_free)
              : "not in a size, pool or stream that it can use");
    case FailedRequest::Cause::kRounding:
      return absl::StrFormat(
          "%s with %s free; rounding up the live blocks took %s", request,
          FormatBytes(refusal.free), FormatBytes(refusal.rounding));
    case FailedRequest::Cause::kExhausted:
      break;
  }
  return absl::StrCat(request, " with ", FormatBytes(refusal.live), " live");
}

std::string Milliseconds(const DriverBill& bill) {
  return absl::StrFormat("%.1f", bill.microseconds / 1000);
}

// The first column is set to the left, and the figures to the right.
std::string Aligned(const std::vector<TableRow>& rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const TableRow& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const TableRow& row : rows) {
    absl::StrAppendFormat(&text, "%-*s", widths[0], row[0]);
    for (size_t i = 1; i < row.size(); ++i) {
      absl::StrAppendFormat(&text, "  %*s", widths[i], row[i]);
    }
    text += '\n';
  }
  return text;
}

Json StandingJson(const Standing& standing) {
  const Trial& trial = standing.trial;
  const std::optional<DriverBill>& repeated = trial.repeated;
  const char* models = standing.entrant.models;
  Json json = {{"name", standing.entrant.name},
               {"model_of", models != nullptr ? Json(models) : Json()},
               {"min_limit_bytes", standing.smallest},
               {"held_from_bytes", standing.held_from},
               {"waste", standing.waste},
               {"completed", standing.completed()},
               {"peak_reserved_bytes", trial.timeline.peak().reserved},
               {"driver_ms", trial.cold.microseconds / 1000},
               {"synchronizations", trial.cold.synchronizations},
               {"repeated_driver_ms",
                repeated ? Json(repeated->microseconds / 1000) : Json()},
               {"repeated_synchronizations",
                repeated ? Json(repeated->synchronizations) : Json()}};
  if (const std::optional<FailedRequest>& refusal = trial.refusal) {
    json["failure"] = {{"line", uint32_t{refusal->call.position}},
                       {"cause", CauseOf(*refusal)},
                       {"requested_bytes", refusal->call.bytes},
                       {"live_bytes", refusal->live},
                       {"rounding_bytes", refusal->rounding},
                       {"free_bytes", refusal->free},
                       {"largest_free_bytes", refusal->largest_free}};
  }
  return json;
}

}  // namespace

std::string Verdict(const Comparison& comparison) {
  const Job& job = comparison.job;
  const uint64_t least =
      std::ranges::min_element(comparison.standings, {}, &Standing::smallest)
          ->smallest;
  std::vector<std::string> tightest;
  for (const Standing& standing : comparison.standings) {
    if (standing.smallest == least)
      tightest.emplace_back(standing.entrant.title);
  }
  std::string text = absl::StrFormat(
      "This job needs %s%s with %s.", job.AtLeast(), FormatBytes(least),
      tightest.size() == comparison.standings.size() ? "any of these allocators"
      : tightest.size() > 2
          ? absl::StrCat(tightest.size(), " of these allocators")
          : absl::StrJoin(tightest, " or "));
  if (!comparison.limit) return text;
  const auto fitting =
      std::ranges::count_if(comparison.standings, &Standing::completed);
  absl::StrAppendFormat(&text, " On %s it completes with %s of the %d.",
                        FormatBytes(*comparison.limit),
                        fitting == 0 ? "none" : absl::StrCat(fitting),
                        comparison.standings.size());
  return text;
}

std::vector<TableRow> Table(const Comparison& comparison) {
  std::vector<TableRow> rows = {{"Allocator", "Smallest", "Waste", "Held from",
                                 "Cold ms", "Again ms", "Syncs"}};
  if (comparison.limit) rows.front().emplace_back("Fits");
  for (const Standing& standing : comparison.standings) {
    const Trial& trial = standing.trial;
    const bool fits = standing.completed();
    rows.push_back(
        {absl::StrCat(standing.entrant.title,
                      standing.entrant.models != nullptr ? " *" : ""),
         FormatBytes(standing.smallest),
         absl::StrFormat("%.2f%%", 100 * standing.waste),
         FormatBytes(standing.held_from), fits ? Milliseconds(trial.cold) : "-",
         trial.repeated ? Milliseconds(*trial.repeated)
         : fits         ? "fails"
                        : "-",
         fits ? absl::StrCat(trial.cold.synchronizations) : "-"});
    if (comparison.limit) rows.back().emplace_back(fits ? "yes" : "no");
  }
  return rows;
}

std::vector<std::string> Refusals(const Comparison& comparison) {
  std::vector<std::string> sentences;
  absl::flat_hash_set<std::string> accounts;
  for (const Standing& standing : comparison.standings) {
    const std::optional<FailedRequest>& refusal = standing.trial.refusal;
    if (!refusal) continue;
    const std::string account = absl::StrFormat(
        " fails at %s (%s): %s.", comparison.job.PlaceOf(refusal->call),
        CauseOf(*refusal), Why(*refusal));
    accounts.insert(account);
    sentences.push_back(standing.entrant.title + account);
  }
  if (sentences.size() == comparison.standings.size() && accounts.size() == 1) {
    return {"Each" + *accounts.begin()};
  }
  return sentences;
}

std::vector<std::string> Footnotes(const Comparison& comparison) {
  std::vector<std::string> versions;
  for (const Standing& standing : comparison.standings) {
    const char* models = standing.entrant.models;
    if (models != nullptr && (versions.empty() || versions.back() != models)) {
      versions.emplace_back(models);
    }
  }
  std::vector<std::string> notes = {
      absl::StrCat("* Models of ", absl::StrJoin(versions, ", "), "."),
      absl::StrFormat(
          "Waste is the smallest device's excess over the %s live at the peak.",
          FormatBytes(comparison.job.script.peak_live_bytes)),
      R"(A larger device can fail too, but none that was tried from "Held from" up.)",
      absl::StrFormat("Driver time is at published prices on %s, for a first "
                      "and a third run.",
                      FormatBytes(comparison.device_bytes)),
      "Syncs are a first run's waits for the device, and are not in that time.",
      "A CUDA context takes about 0.3 to 0.6 GiB besides, and libraries more."};
  if (comparison.job.script.streams.size() > 1) {
    notes.emplace_back(
        "With several streams, RMM's real need varies widely from process to "
        "process.");
  }
  return notes;
}

std::string ToText(const Comparison& comparison) {
  std::string text =
      absl::StrFormat("%s\n%s: %s.\n", Verdict(comparison),
                      comparison.job.format.title, comparison.job.Extent());
  for (const std::string& note : comparison.job.notes)
    absl::StrAppend(&text, note, "\n");
  absl::StrAppend(&text, "\n", Aligned(Table(comparison)));
  for (const auto& lines : {Refusals(comparison), Footnotes(comparison)}) {
    if (!lines.empty())
      absl::StrAppend(&text, "\n", absl::StrJoin(lines, "\n"), "\n");
  }
  return text;
}

std::string ToJson(const Comparison& comparison) {
  Json json = Json::object();
  comparison.job.AddTo(json);
  json["limit_bytes"] = comparison.limit ? Json(*comparison.limit) : Json();
  json["device_bytes"] = comparison.device_bytes;
  for (const Standing& standing : comparison.standings) {
    json["allocators"].push_back(StandingJson(standing));
  }
  return json.dump() + "\n";
}

}  // namespace headroom
