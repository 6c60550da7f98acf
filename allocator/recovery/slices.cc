#include "headroom/slices.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/recovery/sizes.h"

namespace headroom {

absl::StatusOr<std::vector<Interval>> PlanSlices(const SliceRequest& request) {
  const auto [rows, elements_per_row, bytes_per_element, multiple_of,
              max_elements, max_bytes] = request;
  if (rows < 0 || std::min({elements_per_row, bytes_per_element, multiple_of,
                            max_elements, max_bytes}) < 1) {
    return absl::InvalidArgumentError(
        "rows must not be negative, and the other fields of a slice request "
        "must be positive");
  }
  if (rows == 0) return std::vector<Interval>();
  const int64_t most_rows =
      std::min(max_elements, max_bytes / bytes_per_element) / elements_per_row;
  if (rows <= most_rows) return Cut(rows, rows);
  if (most_rows < multiple_of) {
    return absl::OutOfRangeError(
        absl::StrCat("the smallest slice, ", std::min(multiple_of, rows),
                     " row(s) of ", elements_per_row, " elements of ",
                     bytes_per_element, " bytes, exceeds ", max_elements,
                     " elements or ", max_bytes, " bytes"));
  }
  // No slice starts where the last one ends, so that one alone may use the rows
  // between the largest multiple and the limit.
  const int64_t aligned = most_rows / multiple_of * multiple_of;
  const int64_t count = 1 + CeilDiv(rows - most_rows, aligned);
  if (count > kMaxPlannedParts) {
    return absl::OutOfRangeError(absl::StrCat(rows, " rows need more than ",
                                              kMaxPlannedParts, " slices"));
  }
  if (count == CeilDiv(rows, aligned)) {
    return Cut(rows, EvenPart(rows, aligned, multiple_of));
  }
  std::vector<Interval> slices = Cut(count * aligned, aligned);
  slices.back().size = rows - slices.back().begin;
  return slices;
}

}  // namespace headroom
