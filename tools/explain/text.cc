#include "tools/explain/text.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "tools/explain/events/leaks.h"
#include "tools/explain/events/phases.h"
#include "tools/explain/events/story.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"

namespace headroom {
namespace {

constexpr size_t kColumns = 80;
constexpr size_t kOwnersListed = 5;
constexpr size_t kBlockersListed = 3;
constexpr size_t kChangesListed = 10;  // Of growth, and again of shrinkage.

// Code stays on one line, so that it can be copied, and a size keeps its unit.
size_t WordLength(absl::string_view text) {
  size_t end = 0;
  for (bool in_code = false; end < text.size(); ++end) {
    if (text[end] == '`') in_code = !in_code;
    const bool before_unit = absl::EndsWith(text.substr(end, 4), "iB");
    if (text[end] == ' ' && !in_code && !before_unit) break;
  }
  return end;
}

void AppendWrapped(absl::string_view lead, absl::string_view text,
                   std::string* out) {
  absl::StrAppend(out, lead);
  size_t column = lead.size();
  while (!text.empty()) {
    const size_t end = WordLength(text);
    if (column > lead.size()) {
      const bool wraps = column + 1 + end > kColumns;
      absl::StrAppend(out, wraps ? "\n" + std::string(lead.size(), ' ') : " ");
      column = wraps ? lead.size() : column + 1;
    }
    absl::StrAppend(out, text.substr(0, end));
    column += end;
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  absl::StrAppend(out, "\n");
}

std::string Blocks(uint64_t count) {
  return absl::StrCat(count, count == 1 ? " block" : " blocks");
}

void AppendFigures(const Incident& incident, std::string* out) {
  std::string names;
  std::string values;
  for (const auto& [name, bytes] : KnownFigures(incident)) {
    const std::string value = FormatBytes(bytes);
    const int width = std::max(value.size(), std::strlen(name));
    absl::StrAppendFormat(&names, "  %*s", width, name);
    absl::StrAppendFormat(&values, "  %*s", width, value);
  }
  absl::StrAppendFormat(out, "\n%s", incident.format.title);
  if (!incident.requester.empty()) {
    absl::StrAppend(out, ", at ", ShortName(incident.requester, 44));
  }
  absl::StrAppend(out, "\n", names, names.empty() ? "" : "\n", values,
                  names.empty() ? "" : "\n");
  for (const std::string& note : incident.notes) AppendWrapped("  ", note, out);
}

void AppendRest(size_t count, size_t listed, std::string* out) {
  if (count > listed) absl::StrAppend(out, "  and ", count - listed, " more\n");
}

void AppendOwners(absl::Span<const OwnerUsage> owners, std::string* out) {
  if (owners.empty()) return;
  absl::StrAppend(out, "\nWho holds the memory\n");
  for (const OwnerUsage& owner : owners.subspan(0, kOwnersListed)) {
    absl::StrAppendFormat(out, "  %11s  %13s  %s\n", FormatBytes(owner.bytes),
                          Blocks(owner.blocks), ShortName(owner.name, 50));
  }
  AppendRest(owners.size(), kOwnersListed, out);
}

void AppendCategories(const Holdings& holdings, std::string* out) {
  std::vector<size_t> order(kCategoryNames.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t i) { return holdings.by_category[i]; });
  std::erase_if(order, [&](size_t i) {
    return holdings.by_category[i] <= holdings.bytes / 1000;
  });
  const auto describe = [&](std::string* text, size_t i) {
    absl::StrAppend(text, kCategoryNames[i], " ",
                    FormatBytes(holdings.by_category[i]));
  };
  AppendWrapped("  By kind: ", absl::StrJoin(order, ", ", describe), out);
}

void AppendHoldings(const Story& story, const Holdings& holdings,
                    bool with_stacks, std::string* out) {
  if (holdings.holders.empty()) return;
  absl::StrAppend(out, "\nWho holds the memory");
  if (story.has_events()) {
    const char* occasion = story.FailureAt(holdings.moment) != nullptr
                               ? "the failure, "
                           : holdings.moment == story.peak.moment ? "the peak, "
                                                                  : "";
    absl::StrAppend(out, " at ", occasion, story.NameOfMoment(holdings.moment));
  }
  if (holdings.phase != Phase::kUnknown)
    absl::StrAppend(out, ", in the ", NameOf(holdings.phase));
  absl::StrAppend(out, "\n");
  const auto bytes_of = [&](Category category) {
    return holdings.by_category[static_cast<size_t>(category)];
  };
  const bool has_kinds =
      bytes_of(Category::kOther) + bytes_of(Category::kBeforeRecording) <
      holdings.bytes;
  for (const Holder& holder :
       absl::MakeSpan(holdings.holders).subspan(0, kOwnersListed)) {
    const bool predates = holder.category == Category::kBeforeRecording;
    const std::string kind =
        has_kinds
            ? absl::StrFormat("%-15s ", predates ? "" : NameOf(holder.category))
            : "";
    absl::StrAppendFormat(out, "  %11s  %13s  %s%s\n",
                          FormatBytes(holder.bytes), Blocks(holder.blocks),
                          kind, ShortName(holder.name, 50 - kind.size()));
    if (!with_stacks) continue;
    for (const std::string& frame : story.StackOf(holder.stack)) {
      absl::StrAppend(out, "      ", PrintableOwner(frame), "\n");
    }
  }
  AppendRest(holdings.holders.size(), kOwnersListed, out);
  if (has_kinds) AppendCategories(holdings, out);
}

void AppendLeaks(absl::Span<const Leak> leaks, std::string* out) {
  if (leaks.empty()) return;
  absl::StrAppend(out, "\nGrowing step after step\n");
  for (const Leak& leak : leaks.subspan(0, kOwnersListed)) {
    absl::StrAppendFormat(out, "  %11s a step, for %4d steps  %s\n",
                          FormatBytes(leak.bytes_per_step), leak.steps,
                          ShortName(leak.name, 42));
  }
  AppendRest(leaks.size(), kOwnersListed, out);
}

void AppendBlockers(const Blockers& blockers, const Snapshot& layout,
                    std::string* out) {
  absl::StrAppendFormat(
      out, "\nBetween the free blocks: freeing %s would open %s\n",
      FormatBytes(blockers.bytes), FormatBytes(blockers.opens));
  for (const Snapshot::Chunk& block :
       absl::MakeSpan(blockers.blocks).subspan(0, kBlockersListed)) {
    absl::StrAppendFormat(out, "  %11s  at %#x  %s\n", FormatBytes(block.size),
                          block.address,
                          ShortName(layout.owners[block.owner], 46));
  }
  AppendRest(blockers.blocks.size(), kBlockersListed, out);
}

std::string SignedBytes(const Growth::Owner& owner) {
  return owner.bytes() < 0
             ? "-" + FormatBytes(owner.before.bytes - owner.after.bytes)
             : "+" + FormatBytes(owner.bytes());
}

void AppendChanges(const char* title, absl::Span<const Growth::Owner> owners,
                   std::string* out) {
  if (owners.empty()) return;
  absl::StrAppendFormat(out, "\n%-14s %8s %11s  %s\n", title, "blocks", "now",
                        "owner");
  for (const Growth::Owner& owner : owners.subspan(0, kChangesListed)) {
    absl::StrAppendFormat(out, "  %12s %+8d %11s  %s\n", SignedBytes(owner),
                          owner.blocks(), FormatBytes(owner.after.bytes),
                          ShortName(owner.name, 43));
  }
  AppendRest(owners.size(), kChangesListed, out);
}

}  // namespace

std::string ToText(const Explanation& explanation, bool with_stacks) {
  std::string out = absl::StrCat(explanation.headline, " (",
                                 CauseName(explanation.diagnosis.cause), ")\n");
  AppendWrapped("  ", ArithmeticSentence(explanation.diagnosis), &out);
  AppendFigures(explanation.incident, &out);
  if (const Story* story = explanation.incident.story.get()) {
    AppendHoldings(*story, explanation.incident.shown, with_stacks, &out);
    AppendLeaks(story->leaks, &out);
  } else {
    AppendOwners(explanation.owners, &out);
  }
  if (explanation.blockers) {
    AppendBlockers(*explanation.blockers, explanation.incident.layout, &out);
  }
  absl::StrAppend(&out, "\nWhat to do\n");
  int number = 0;
  for (const std::string& step : explanation.advice) {
    AppendWrapped(absl::StrCat("  ", ++number, ". "), step, &out);
  }
  return out;
}

std::string ToText(const Growth& growth) {
  std::string out =
      absl::StrFormat("In use went from %s to %s (%s, %+d blocks).\n",
                      FormatBytes(growth.total.before.bytes),
                      FormatBytes(growth.total.after.bytes),
                      SignedBytes(growth.total), growth.total.blocks());
  const auto first_shrunk = std::ranges::find_if(
      growth.owners,
      [](const Growth::Owner& owner) { return owner.bytes() < 0; });
  AppendChanges("Grew", std::vector(growth.owners.begin(), first_shrunk), &out);
  AppendChanges(
      "Shrank",
      std::vector(growth.owners.rbegin(), std::reverse_iterator(first_shrunk)),
      &out);
  if (growth.owners.empty()) absl::StrAppend(&out, "No owner changed.\n");
  return out;
}

std::string ShortName(const std::string& name, size_t columns) {
  std::string text = PrintableOwner(name);
  if (text.size() <= columns) return text;
  size_t end = columns - 3;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // Inside a character.
  return absl::StrCat(text.substr(0, end), "...");
}

std::string ArithmeticSentence(const Diagnosis& diagnosis) {
  std::string sentence = diagnosis.arithmetic + ".";
  sentence.front() = absl::ascii_toupper(sentence.front());
  return sentence;
}

}  // namespace headroom
