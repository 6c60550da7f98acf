#include "tools/explain/log/phrase.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "headroom/bytes.h"

namespace headroom {
namespace {

std::string ToRegex(absl::string_view source) {
  const std::string phrase = absl::StrReplaceAll(
      source,
      {{"{size}", R"((\n?\d[\d,.\n]* (?:[KMGTPE]i?B|bytes?|[BKMGT]\b)))"},
       {"{number}", R"((\n?\d[\d,\n]*(?:\.[\d\n]+)?))"},
       {"{count}", R"((\n?\d[\d,\n]*))"},
       {"{last}", R"((\d+(?:\n\d+(?:\n|$))?))"}});
  // Syntax passes through; whatever is left is a literal or a space.
  static const RE2 token(
      R"((\[(?:\\.|[^\]])*\]|\{[\d,]+\}|\\[a-zA-Z]|\(\?:|[()|?*+.^$])|(\\?.))");
  std::string regex;
  std::string syntax;
  std::string literal;
  for (re2::StringPiece rest = phrase;
       RE2::Consume(&rest, token, &syntax, &literal);) {
    if (literal == " ") {
      regex += R"(\s*)";
    } else {
      absl::StrAppend(&regex, syntax, literal.empty() ? "" : R"(\n?)", literal);
    }
  }
  return regex;
}

RE2::Options PhraseOptions() {
  RE2::Options options(RE2::Latin1);
  options.set_case_sensitive(false);
  // With room for all its states, the search for every format at once stays at
  // one table look-up a byte.
  options.set_max_mem(32 * kMiB);
  return options;
}

}  // namespace

int Match::FirstGroup() const {
  for (int group = 1; group < kGroups; ++group) {
    if (Has(group)) return group;
  }
  return 0;
}

std::string Match::Text(int group) const {
  return absl::StrReplaceAll(groups_[group], {{"\n", ""}});
}

std::optional<uint64_t> Match::Number(int group,
                                      absl::string_view bare_unit) const {
  std::string text = absl::StrCat(groups_[group], bare_unit);
  std::erase_if(text, absl::ascii_isspace);
  // Three digits after a comma make it a separator; two, a decimal point.
  const size_t unit =
      std::min(text.find_first_not_of("0123456789,."), text.size());
  if (unit >= 3 && text[unit - 3] == ',') text[unit - 3] = '.';
  const size_t power =
      absl::string_view("KMGTPE").find(absl::ascii_toupper(text[unit])) + 1;
  text.resize(unit);
  std::erase(text, ',');

  uint64_t whole = 0;
  if (power == 0 && absl::SimpleAtoi(text, &whole)) return whole;
  double value = 0;
  if (!absl::SimpleAtod(text, &value)) return std::nullopt;
  value = std::round(std::ldexp(value, static_cast<int>(10 * power)));
  if (value >= 0x1p64) return std::nullopt;
  return static_cast<uint64_t>(value);
}

struct Phrase::Compiled {
  explicit Compiled(absl::string_view source)
      : regex(ToRegex(source), PhraseOptions()) {}

  RE2 regex;
};

Phrase::Phrase(const char* source) {
  thread_local absl::flat_hash_map<std::string, std::unique_ptr<Compiled>> seen;
  std::unique_ptr<Compiled>& compiled = seen[source];
  if (compiled == nullptr) compiled = std::make_unique<Compiled>(source);
  compiled_ = compiled.get();
}

std::optional<Match> Phrase::Search(absl::string_view text, int groups) const {
  std::array<re2::StringPiece, Match::kGroups> pieces;
  if (!compiled_->regex.Match({text.data(), text.size()}, 0, text.size(),
                              RE2::UNANCHORED, pieces.data(), groups)) {
    return std::nullopt;
  }
  Match match;
  for (int i = 0; i < groups; ++i) {
    match.groups_[i] = {pieces[i].data(), pieces[i].size()};
  }
  // The break that may precede a first letter belongs to the line before.
  absl::ConsumePrefix(&match.groups_.front(), "\n");
  return match;
}

std::optional<Match> Phrase::Find(absl::string_view text) const {
  return Search(text, std::min(1 + compiled_->regex.NumberOfCapturingGroups(),
                               Match::kGroups));
}

std::optional<Match> Phrase::Consume(absl::string_view& text) const {
  std::optional<Match> match = Find(text);
  if (match) text.remove_prefix(match->whole().end() - text.begin());
  return match;
}

std::optional<Match> Phrase::Locate(absl::string_view text) const {
  return Search(text, 1);
}

bool Phrase::Begins(absl::string_view text) const {
  return compiled_->regex.Match({text.data(), text.size()}, 0, text.size(),
                                RE2::ANCHOR_START, nullptr, 0);
}

std::optional<uint64_t> FindBytes(absl::string_view text, Phrase phrase) {
  const std::optional<Match> match = phrase.Find(text);
  return match ? match->Number(match->FirstGroup()) : std::nullopt;
}

std::string FindText(absl::string_view text, Phrase phrase) {
  const std::optional<Match> match = phrase.Find(text);
  return match ? match->Text(match->FirstGroup()) : "";
}

absl::string_view Until(absl::string_view text, Phrase phrase) {
  const std::optional<Match> match = phrase.Locate(text);
  return match ? text.substr(0, match->whole().begin() - text.begin()) : text;
}

}  // namespace headroom
