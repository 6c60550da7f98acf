// Headroom's own failure message and text dump, as found in a log.

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "headroom/diagnosis.h"
#include "headroom/snapshot.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/readers.h"

namespace headroom {
namespace {

constexpr Format kFormat = {"headroom_text", "Headroom message"};

// Reverses PrintableOwner() for the one name that it makes up.
std::string OwnerName(std::string printed) {
  return printed == PrintableOwner("") ? "" : std::move(printed);
}

void AddDump(absl::string_view dump, Incident& incident) {
  MemoryFigures& figures = incident.figures;
  figures.cap = FindBytes(dump, "limit {size}");
  figures.reserved = FindBytes(dump, "reserved {size}");
  figures.in_use = FindBytes(dump, "in use {size}");
  figures.largest_free = FindBytes(dump, "largest chunk {size}");
  if (!Phrase("bytes blocks owner").Consume(dump)) return;
  incident.owners.clear();
  dump = Until(dump, "Bins\\s");
  while (const std::optional<Match> row =
             Phrase(R"({size} (\d+)[ ]+([^\n]+))").Consume(dump)) {
    incident.owners.push_back({OwnerName(row->Text(3)),
                               row->Number(1).value_or(0),
                               row->Number(2).value_or(0)});
  }
}

void AddLargestOwners(absl::string_view message, Incident& incident) {
  if (!Phrase("Largest owners: ").Consume(message)) return;
  while (const std::optional<Match> owner =
             Phrase(R"(^((?:.|\n)*?)\s{size} \({count} blocks?\)(, )?)")
                 .Consume(message)) {
    incident.owners.push_back({OwnerName(owner->Text(1)),
                               owner->Number(2).value_or(0),
                               owner->Number(3).value_or(0)});
    if (!owner->Has(4)) break;
  }
}

}  // namespace

Incident ReadHeadroomFailure(LogText& log) {
  Incident incident = {.format = kFormat, .framework = kHeadroom};
  absl::string_view message = log.After(6000);
  const std::string cause = FindText(message, R"(\(([\w\n]+)\))");
  Phrase(R"(\): )").Consume(message);
  message = Until(message, R"(Out of memory \()");

  // A full stop, but not a decimal point that a line breaks after.
  const absl::string_view sum =
      Until(message.substr(0, 300), R"(\.(?:\n?[^\d\n]|\n?$|\n\d\d\d))");
  incident.stated = {
      .cause = CauseFromName(cause).value_or(Cause::kUndetermined),
      .arithmetic = PrintableOwner(absl::StrReplaceAll(sum, {{"\n", " "}})),
      .shortfall = FindBytes(sum, "by {size}")};
  MemoryFigures& figures = incident.figures;
  figures.requested = FindBytes(sum, "{size} requested");
  if (const std::optional<Match> pool =
          Phrase(
              "limit {size}; {size} in use, {size} cached(?:, {size} pending)?"
              "(?:, {size} held by graphs)?")
              .Find(message)) {
    figures.cap = pool->Number(1);
    figures.in_use = pool->Number(2);
    figures.reserved = 0;
    for (int part = 2; part <= 5; ++part) {
      *figures.reserved += pool->Number(part).value_or(0);
    }
  }
  incident.requester = FindText(message, R"(Requested by: ([^\n]+)\.)");
  AddLargestOwners(message, incident);
  if (Phrase("Headroom dump:").Consume(message)) AddDump(message, incident);
  return incident;
}

Incident ReadHeadroomDump(LogText& log) {
  Incident incident = {
      .format = kFormat, .framework = kHeadroom, .failed = false};
  AddDump(log.After(6000), incident);
  return incident;
}

}  // namespace headroom
