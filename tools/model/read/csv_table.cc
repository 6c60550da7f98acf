#include "tools/model/read/csv_table.h"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace headroom {
namespace {

constexpr size_t kNowhere = absl::string_view::npos;

bool ParseWhole(absl::string_view text, int base, uint64_t& value) {
  const auto [end, error] =
      std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc() && end == text.end();
}

[[noreturn]] void Throw(const std::string& fault, bool at_line_end) {
  if (at_line_end) throw UnfinishedLine(fault);
  throw std::invalid_argument(fault);
}

}  // namespace

bool CsvTable::Read(absl::string_view line) {
  absl::ConsumePrefix(&line, "\xEF\xBB\xBF");
  if (!has_header()) {
    // Spreadsheets add a title above the header, and change the separator.
    for (const char separator : {',', ';', '\t', '|'}) {
      separator_ = separator;
      Split(line);
      if (TakeAsHeader()) break;
    }
    return false;
  }

  Split(line);
  while (fields_.size() > width_ && fields_.back().empty()) fields_.pop_back();
  if (std::ranges::all_of(fields_, &absl::string_view::empty)) return false;
  // A spreadsheet's #N/A starts like a comment, but has all the columns.
  if (fields_.size() != width_ &&
      (absl::StartsWith(fields_[0], "#") || fields_[0] == "```"))
    return false;
  // Logs that were joined have a header each.
  if (absl::EqualsIgnoreCase(Field(0), names_[0]) && TakeAsHeader())
    return false;
  if (fields_.size() != width_) {
    Throw(absl::StrCat("the header has ", width_, " fields, but this line has ",
                       fields_.size()),
          fields_.size() < width_);
  }
  return true;
}

absl::string_view CsvTable::Field(size_t column) const {
  return places_[column] < fields_.size() ? fields_[places_[column]] : "";
}

uint64_t CsvTable::Decimal(size_t column) const {
  uint64_t value = 0;
  if (ParseWhole(Field(column), 10, value)) return value;
  Reject(column, "is not a whole number in plain digits, below 2^64");
}

// RMM's versions print null as 0, 0x0 or (nil), and some leave out the 0x.
uint64_t CsvTable::Hexadecimal(size_t column) const {
  const absl::string_view field = Field(column);
  uint64_t value = 0;
  if (places_[column] == kNowhere || field == "(nil)" ||
      ParseWhole(field.substr(absl::StartsWithIgnoreCase(field, "0x") ? 2 : 0),
                 16, value)) {
    return value;
  }
  Reject(column, "is not a hexadecimal number");
}

void CsvTable::Reject(size_t column, absl::string_view why) const {
  Throw(absl::StrCat(names_[column], " \"",
                     absl::CHexEscape(Field(column).substr(0, 40)), "\" ", why),
        places_[column] + 1 == width_);
}

void CsvTable::Split(absl::string_view line) {
  fields_.clear();
  unescaped_.clear();
  for (size_t end = 0; end != kNowhere; line.remove_prefix(end + 1)) {
    while (absl::ConsumePrefix(&line, " ")) {
    }
    const bool quoted = absl::StartsWith(line, "\"");
    if (quoted) fields_.push_back(TakeQuoted(line));
    end = line.find(separator_);
    if (!quoted) {
      fields_.push_back(absl::StripAsciiWhitespace(line.substr(0, end)));
    }
  }
}

absl::string_view CsvTable::TakeQuoted(absl::string_view& line) {
  size_t close = line.find('"', 1);
  while (close != kNowhere && line.substr(close, 2) == "\"\"") {
    close = line.find('"', close + 2);
  }
  const absl::string_view inside = line.substr(1, close - 1);
  line.remove_prefix(std::min(close, line.size()));
  if (!absl::StrContains(inside, '"')) return inside;
  return unescaped_.emplace_back(absl::StrReplaceAll(inside, {{"\"\"", "\""}}));
}

bool CsvTable::TakeAsHeader() {
  std::vector<size_t> places;
  for (const absl::string_view name : names_) {
    const auto found = std::ranges::find_if(fields_, [&](auto field) {
      return absl::EqualsIgnoreCase(field, name);
    });
    if (found == fields_.end() && places.size() < required_) return false;
    places.push_back(found == fields_.end() ? kNowhere
                                            : found - fields_.begin());
  }
  places_ = std::move(places);
  width_ = fields_.size();
  return true;
}

}  // namespace headroom
