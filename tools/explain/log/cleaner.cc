#include "tools/explain/log/cleaner.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace headroom {
namespace {

constexpr size_t kLongestToken = 256;
constexpr size_t kShortLine = 20;
constexpr char kBoxSide[] = "\xe2\x94\x82";

constexpr bool IsSpecial(unsigned char c) {
  return c < ' ' || c == '\\' || c == '[' || c == 0xc2;
}

// Nearly every byte is plain, so they are tested in groups, which the compiler
// turns into vector code.
size_t PlainLength(absl::string_view raw) {
  constexpr size_t kGroup = 16;
  size_t length = 0;
  for (; length + kGroup <= raw.size(); length += kGroup) {
    std::array<unsigned char, kGroup> special;
    for (size_t i = 0; i < kGroup; ++i) special[i] = IsSpecial(raw[length + i]);
    if (special != std::array<unsigned char, kGroup>{}) break;
  }
  while (length < raw.size() && !IsSpecial(raw[length])) ++length;
  return length;
}

// The escape character is often lost on the way, so it is not required.
size_t ColourCodeLength(absl::string_view raw) {
  size_t end = 1;
  while (end < raw.size() &&
         (absl::ascii_isdigit(raw[end]) || raw[end] == ';')) {
    ++end;
  }
  if (end == raw.size() || (end > 1 && raw[end] != 'm')) return 0;
  const bool bare_code = raw[end] == 'm' || raw[end] == 'K';
  return bare_code ? end + 1 : 0;
}

// Only a prefix inside a wrapped sentence does harm, so rare ones can be left.
size_t PrefixLength(absl::string_view line) {
  static const RE2 prefix(
      R"((?: |"|>|# |E   |\xe2\x94\x82)"     // Quotes, pytest and boxes.
      R"(|\[[\w ,.:-]+\](?:<std\w+>)?:)"     // torchrun, mpirun.
      R"(|(?:[\w.-]*-|[a-z]*|[\d.]*)\d+: )"  // srun, pdsh.
      R"(|\([\w .]*pid=[^()\n]*\))"          // Ray, vLLM.
      R"(|(?:ERROR|WARNING) [\d: -]+(?:\[[\w.:]+\])?)"  // vLLM.
      R"(|#\d+ [\d.]+ |[\w.-]+ +\| )"                   // Docker.
      R"(|\{"log":|stream":"std.*)"                     // Docker's JSON files.
      R"(|\[\d+[-/:][\d :.,/TZ-]+\])"                   // Times.
      R"(|\d+-\d+-\d+T[\d:.]+Z(?: std\w+ [FP])?)+)",    // Kubernetes, CI.
      RE2::Latin1);
  re2::StringPiece rest(line.data(), line.size());
  RE2::Consume(&rest, prefix);
  return line.size() - rest.size();
}

}  // namespace

void LogCleaner::Clean(std::string& raw, bool last, std::string& text) {
  absl::string_view rest = raw;
  while (rest.size() > (last ? 0 : kLongestToken)) {
    if (at_line_start_ && (rest[0] == '[' || !IsSpecial(rest[0]))) {
      const absl::string_view head = rest.substr(0, kLongestToken);
      const size_t skip = std::max(head[0] == '[' ? ColourCodeLength(head) : 0,
                                   PrefixLength(head));
      rest.remove_prefix(skip);
      at_line_start_ = skip > 0;
    } else if (IsSpecial(rest[0])) {
      CleanSpecial(rest, text);
    } else {
      const size_t length = PlainLength(rest);
      text.append(rest.data(), length);
      rest.remove_prefix(length);
    }
  }
  raw.erase(0, raw.size() - rest.size());
}

void LogCleaner::CleanSpecial(absl::string_view& raw, std::string& text) {
  const char c = raw.front();
  if (c == '\\') return CleanEscape(raw, text);
  size_t length = 1;
  if (c == '\n' || c == '\r') {
    BreakLine(text);
  } else if (c == '[') {
    length = ColourCodeLength(raw.substr(0, kLongestToken));
    if (length == 0) text += c;
  } else if (c == '\t' ||
             absl::StartsWith(raw, "\xc2\xa0")) {  // No-break space.
    length = c == '\t' ? 1 : 2;
    if (!at_line_start_) text += ' ';
  } else if (c == '\xc2') {
    text += c;
  }
  raw.remove_prefix(std::max<size_t>(length, 1));
}

void LogCleaner::CleanEscape(absl::string_view& raw, std::string& text) {
  const auto skip = [&](absl::string_view escape) {
    return absl::ConsumePrefix(&raw, escape);
  };
  if (skip(R"(\n",)") || skip(R"(\n)") || skip(R"(\r)")) {
    BreakLine(text);
  } else if (skip(R"(\t)")) {
    if (!at_line_start_) text += ' ';
  } else if (skip(R"(\")")) {
    text += '"';
  } else if (!skip(R"(\u001b)") && !skip(R"(\x1b)") && !skip(R"(\033)")) {
    text += '\\';
    raw.remove_prefix(1);
  }
}

void LogCleaner::BreakLine(std::string& text) {
  if (text.ends_with(kBoxSide))
    text.resize(text.size() - std::strlen(kBoxSide));
  while (!text.empty() && text.back() == ' ') text.pop_back();
  if (text.empty() || text.back() == '\n') return;
  // A line this short was not wrapped, so the next one's prefix can stay.
  // Logs of many short lines are read several times faster for it.
  at_line_start_ =
      text.size() < kShortLine ||
      !absl::StrContains(
          absl::string_view(text).substr(text.size() - kShortLine), '\n');
  text += '\n';
}

}  // namespace headroom
