// PyTorch's messages, and the table of memory_summary().

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/log_text.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/log/readers.h"

namespace headroom {
namespace {

constexpr Format kMessage = {"pytorch", "PyTorch error"};
constexpr Format kSummary = {"pytorch_memory_summary",
                             "PyTorch memory summary"};

std::optional<uint64_t> SumIfKnown(std::optional<uint64_t> a,
                                   std::optional<uint64_t> b) {
  if (!a || !b) return std::nullopt;
  return *a + *b;
}

// Stops before the next message, whose figures may be another GPU's.
absl::string_view OneMessage(const LogText& log) {
  const absl::string_view text = log.After(4000);
  absl::string_view rest = text;
  if (!Phrase("Tried to allocate|total capaci?ty").Consume(rest)) {
    Phrase(".*").Consume(rest);
  }
  rest = Until(rest, "out of memory|Tried to allocate");
  return text.substr(0, rest.end() - text.begin());
}

void AddProcesses(absl::string_view message, Incident& incident) {
  std::vector<std::string> processes;
  while (const std::optional<Match> process =
             Phrase("(?:Process {count}|this process) has {size} memory in use")
                 .Consume(message)) {
    processes.push_back(absl::StrCat(
        process->Has(1)
            ? absl::StrCat("process ", process->Number(1).value_or(0))
            : "this process",
        " holds ", FormatBytes(process->Number(2).value_or(0))));
  }
  // In a container, the only process listed is this one under another number.
  if (processes.size() < 2) return;
  incident.notes.push_back(
      absl::StrCat("On this GPU, ", absl::StrJoin(processes, ", "), "."));
}

// A figure in the message is from the moment of failure, so it wins.
void AddSummary(absl::string_view table, Incident& incident) {
  incident.format = kSummary;
  MemoryFigures& figures = incident.figures;
  if (!figures.in_use) {
    figures.in_use = FindBytes(table, R"(Allocated memory \| {size})");
  }
  if (!figures.reserved) {
    figures.reserved = FindBytes(table, R"(GPU reserved memory \| {size})");
  }
  const std::optional<uint64_t> peak =
      FindBytes(table, R"(Allocated memory \|[^|]*\| {size})");
  const std::optional<uint64_t> stuck =
      FindBytes(table, R"(Non-releasable memory \| {size})");
  if (peak && stuck) {
    incident.notes.push_back(absl::StrFormat(
        "Use peaked at %s. %s is free, but shares segments with live blocks.",
        FormatBytes(*peak), FormatBytes(*stuck)));
  }
}

}  // namespace

Incident ReadPyTorchError(LogText& log) {
  Incident incident = {.format = kMessage, .framework = kPyTorch};
  const absl::string_view message = OneMessage(log);
  MemoryFigures& figures = incident.figures;
  figures.requested =
      FindBytes(message, "Tried to allocate (?:more than )?{size}");
  figures.capacity =
      FindBytes(message, "{size} total capacity|total capaci?ty of {size}");
  figures.device_free = FindBytes(message, "{size} (?:is )?free");
  figures.cap = FindBytes(message, "{size} allowed");
  figures.in_use = FindBytes(
      message, "{size} (?:already allocated|is allocated by PyTorch)");
  figures.reserved = FindBytes(message, "{size} reserved in total");
  if (!figures.reserved) {
    figures.reserved = SumIfKnown(
        figures.in_use,
        FindBytes(message, "{size} (?:cached|is reserved by PyTorch but)"));
  }
  // The wording changed in 2.1, which brought expandable segments.
  if (Mentions(message, "already allocated"))
    incident.facts.insert("old_pytorch");
  if (figures.capacity && figures.reserved > figures.capacity) {
    incident.facts.insert("spilled");
  }
  AddProcesses(message, incident);
  const std::optional<uint64_t> own =
      FindBytes(message, "this process has {size}");
  // Less than this is the CUDA context and the libraries' own workspace.
  if (own && figures.reserved && *own > *figures.reserved + 2 * kGiB) {
    incident.notes.push_back(absl::StrCat("This process holds ",
                                          FormatBytes(*own - *figures.reserved),
                                          " outside PyTorch's allocator."));
  }
  if (const auto graphs =
          FindBytes(message, "{size} allocated in private pools")) {
    incident.notes.push_back(
        absl::StrCat("Private pools, such as those of CUDA graphs, hold ",
                     FormatBytes(*graphs), "."));
  }
  if (Mentions(message, "memory summary, device ID"))
    AddSummary(message, incident);
  return incident;
}

Incident ReadPyTorchAsyncError(LogText& log) {
  Incident incident = {.format = kMessage, .framework = kPyTorch};
  const absl::string_view message = log.After(1000);
  MemoryFigures& figures = incident.figures;
  figures.in_use = FindBytes(message, "Currently allocated : {size}");
  figures.requested = FindBytes(message, "Requested : {size}");
  figures.capacity = FindBytes(message, "Device limit : {size}");
  figures.device_free = FindBytes(message, R"(according to CUDA\) : {size})");
  // With no fraction set, this is 2^64, which does not read as a number.
  figures.cap = FindBytes(message, R"(memory fraction\)[^:]*: {size})");
  incident.facts.insert("async_allocator");
  return incident;
}

Incident ReadPyTorchSummary(LogText& log) {
  Incident incident = {.framework = kPyTorch};
  const absl::string_view table = log.After(6000);
  incident.failed = FindBytes(table, "OOMs: {last}").value_or(0) > 0;
  AddSummary(table, incident);
  return incident;
}

}  // namespace headroom
