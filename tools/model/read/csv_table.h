// The lines of a CSV file, as loggers write them and spreadsheets save them.

#ifndef HEADROOM_TOOLS_MODEL_READ_CSV_TABLE_H_
#define HEADROOM_TOOLS_MODEL_READ_CSV_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"

namespace headroom {

// A fault at the very end of a line, which more text could have put right.
struct UnfinishedLine : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Columns are found by name, and then known by their place in `names`. A fault
// throws std::invalid_argument.
class CsvTable {
 public:
  // The first `required` of the names must be in the header.
  CsvTable(std::vector<absl::string_view> names, size_t required)
      : names_(std::move(names)), required_(required) {}

  bool has_header() const { return width_ > 0; }

  // Returns whether the line is a row, and not a title, a header, a comment or
  // a blank. The row's fields may refer to the line.
  bool Read(absl::string_view line);

  // Empty for a column that the file lacks.
  absl::string_view Field(size_t column) const;
  uint64_t Decimal(size_t column) const;
  uint64_t Hexadecimal(size_t column) const;
  // Throws a complaint about that field.
  [[noreturn]] void Reject(size_t column, absl::string_view why) const;

 private:
  void Split(absl::string_view line);
  absl::string_view TakeQuoted(absl::string_view& line);
  bool TakeAsHeader();

  std::vector<absl::string_view> names_;
  size_t required_;
  std::vector<size_t> places_;  // Of each name, among the fields.
  size_t width_ = 0;
  char separator_ = ',';
  std::vector<absl::string_view> fields_;
  std::deque<std::string> unescaped_;  // Fields that had doubled quotes.
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_CSV_TABLE_H_
