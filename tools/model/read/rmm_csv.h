// The lines of RMM's CSV log, which is also what Headroom records.

#ifndef HEADROOM_TOOLS_MODEL_READ_RMM_CSV_H_
#define HEADROOM_TOOLS_MODEL_READ_RMM_CSV_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "allocator/base/range.h"
#include "tools/model/read/csv_table.h"

namespace headroom {

// It takes a line at a time, so it can also follow a file that is still
// growing.
class RmmCsv {
 public:
  struct Row {
    enum class Action { kAllocate, kFree, kFailure };

    Action action = Action::kAllocate;
    Address pointer = 0;
    uint64_t bytes = 0;
    uint64_t stream = 0;
    int64_t time_us = 0;      // Since the first midnight. Zero if unreadable.
    absl::string_view owner;  // Valid until the next line.
  };

  RmmCsv();

  bool has_header() const { return table_.has_header(); }

  // Nothing for a line that is no event. A fault throws std::invalid_argument.
  std::optional<Row> Read(absl::string_view line);

 private:
  int64_t ReadTime();

  CsvTable table_;
  int64_t latest_us_ = 0;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_READ_RMM_CSV_H_
