#include "tools/explain/playbook/recognize.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "allocator/report/arithmetic.h"
#include "tools/explain/incident.h"
#include "tools/explain/log/phrase.h"
#include "tools/explain/playbook/formula.h"
#include "tools/explain/playbook/playbook.h"

namespace headroom {
namespace {

constexpr size_t kLongestMessage = 800;

// The parts of an excerpt that the playbook's keys look in.
struct Scopes {
  explicit Scopes(const Excerpt& excerpt) {
    const absl::string_view text = excerpt.text;
    const absl::string_view before = text.substr(0, excerpt.failure);
    const size_t line = std::max(before.rfind('\n') + 1,
                                 ExcessOver(before.size(), kLongestMessage));
    const size_t end = excerpt.failure + kLongestMessage;
    size_t traceback = before.rfind("Traceback (most recent");
    if (traceback == absl::string_view::npos) {
      traceback = ExcessOver(line, 2 * kLongestMessage);
    }
    earlier = text.substr(0, line);
    message = text.substr(line, end - line);
    with_traceback = text.substr(traceback, end - traceback);
  }

  absl::string_view earlier;
  absl::string_view message;  // From the start of the failure's line.
  absl::string_view with_traceback;
};

bool IsInvolved(const Tool& tool, const Excerpt& excerpt,
                const Incident& incident) {
  if (tool.id == incident.framework) return true;
  if (incident.framework != kPlainCuda &&
      !absl::c_linear_search(tool.on, incident.framework)) {
    return false;
  }
  for (const auto* phrases : {&tool.signs, &tool.errors}) {
    if (!phrases->empty() &&
        Mentions(excerpt.text, absl::StrJoin(*phrases, "|").c_str())) {
      return true;
    }
  }
  return false;
}

// A server's log can hold several attempts, of which only the last counts.
absl::string_view LastAttempt(absl::string_view earlier, const Tool& tool) {
  if (tool.starts_at.empty()) return earlier;
  const Phrase start = tool.starts_at.c_str();
  for (absl::string_view rest = earlier;
       const std::optional<Match> match = start.Consume(rest);) {
    earlier.remove_prefix(match->whole().begin() - earlier.begin());
  }
  return earlier;
}

std::optional<uint64_t> Read(const Figure& figure, const std::string& reading,
                             const Scopes& scopes, const Numbers& numbers) {
  if (figure.where == Figure::Where::kDerived) {
    return Evaluate(reading, numbers);
  }
  const auto device = numbers.find("device");
  const Phrase phrase =
      absl::StrReplaceAll(
          reading,
          {{"{device}",
            device == numbers.end() ? "0" : absl::StrCat(device->second)}})
          .c_str();
  const bool in_message = figure.where == Figure::Where::kMessage;
  absl::string_view rest = in_message ? scopes.message : scopes.earlier;
  std::optional<uint64_t> value;
  while (const std::optional<Match> match = phrase.Consume(rest)) {
    const std::optional<uint64_t> found =
        match->Number(match->FirstGroup(), figure.unit);
    if (in_message) return found;
    value = figure.where == Figure::Where::kLastEarlier
                ? found
                : Sum(value.value_or(0), found.value_or(0));
  }
  return value;
}

void AddFigures(const Tool& tool, Scopes scopes, Incident& incident) {
  scopes.earlier = LastAttempt(scopes.earlier, tool);
  for (const Figure& figure : tool.figures) {
    for (const std::string& reading : figure.readings) {
      const Numbers known = incident.AllNumbers();
      if (known.contains(figure.name)) break;
      if (const auto value = Read(figure, reading, scopes, known)) {
        incident.SetNumber(figure.name, *value);
      }
    }
  }
}

}  // namespace

void Recognize(const Excerpt& excerpt, Incident& incident) {
  const Scopes scopes(excerpt);
  for (const Tool& tool : Playbook()) {
    if (!IsInvolved(tool, excerpt, incident)) continue;
    incident.facts.insert(tool.id);
    for (const auto& [fact, phrase] : tool.facts) {
      if (Mentions(scopes.with_traceback, phrase.c_str())) {
        incident.facts.insert(fact);
      }
    }
    AddFigures(tool, scopes, incident);
    if (incident.requester.empty() && !tool.requester.empty()) {
      incident.requester = FindText(scopes.message, tool.requester.c_str());
    }
    if (incident.format.name == kCudaFormat.name && !tool.title.empty() &&
        tool.id != incident.framework) {
      incident.format = {tool.id, tool.title};
    }
  }
}

}  // namespace headroom
