// Patterns for the sentences in logs.

#ifndef HEADROOM_TOOLS_EXPLAIN_LOG_PHRASE_H_
#define HEADROOM_TOOLS_EXPLAIN_LOG_PHRASE_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace headroom {

// A piece of log text that a phrase matched. Groups count from 1.
class Match {
 public:
  static constexpr int kGroups = 8;

  absl::string_view whole() const { return groups_[0]; }
  bool Has(int group) const { return !groups_[group].empty(); }
  // The first that is present, or 0.
  int FirstGroup() const;
  // The group with its lines joined again.
  std::string Text(int group) const;
  // Reads "1,600", "3.76 GiB" or "512B". Logs mean 1024 by K whether they write
  // KB or KiB. Unset if the group is absent or does not fit in 64 bits.
  // `bare_unit` is for a number that has none.
  std::optional<uint64_t> Number(int group,
                                 absl::string_view bare_unit = "") const;

 private:
  friend class Phrase;

  std::array<absl::string_view, kGroups> groups_;
};

// An RE2 expression that ignores case and survives line wrapping: a line may
// break before any literal character, and a space matches any white space or
// none. Four placeholders each make a group:
//
//   {size}   A number with a unit.
//   {number} A number, perhaps with a fraction.
//   {count}  A whole number that more of the phrase follows.
//   {last}   A whole number that ends its sentence or its line.
//
// A phrase is compiled the first time that it is seen, and kept.
class Phrase {
 public:
  Phrase(const char* source);  // NOLINT(google-explicit-constructor)

  std::optional<Match> Find(absl::string_view text) const;
  // Also drops everything up to the end of the match from `text`.
  std::optional<Match> Consume(absl::string_view& text) const;
  // Several times faster than Find(), but fills in no groups.
  std::optional<Match> Locate(absl::string_view text) const;
  bool Begins(absl::string_view text) const;

 private:
  struct Compiled;

  std::optional<Match> Search(absl::string_view text, int groups) const;

  const Compiled* compiled_;
};

// Each looks at the first match, and takes whichever of its groups is present.
std::optional<uint64_t> FindBytes(absl::string_view text, Phrase phrase);
std::string FindText(absl::string_view text, Phrase phrase);

inline bool Mentions(absl::string_view text, Phrase phrase) {
  return phrase.Locate(text).has_value();
}

// `text` up to the first match, or all of it.
absl::string_view Until(absl::string_view text, Phrase phrase);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_LOG_PHRASE_H_
