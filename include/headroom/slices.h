// Cuts a tensor into slices that a kernel with 32-bit indices can address.

#ifndef HEADROOM_SLICES_H_
#define HEADROOM_SLICES_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/statusor.h"
#include "headroom/export.h"

namespace headroom {

struct Interval {
  int64_t end() const { return begin + size; }

  int64_t begin = 0;
  int64_t size = 0;
};

// No planner returns more slices or tiles than this; it fails with
// OUT_OF_RANGE.
inline constexpr int64_t kMaxPlannedParts = int64_t{1} << 22;

// A row is the least that may be cut off: a sample, a pixel or one element.
struct SliceRequest {
  int64_t rows = 0;
  int64_t elements_per_row = 1;
  int64_t bytes_per_element = 1;
  int64_t multiple_of = 1;  // Every slice starts at a multiple of this row.
  int64_t max_elements = std::numeric_limits<int32_t>::max();
  int64_t max_bytes = std::numeric_limits<uint32_t>::max();
};

// The fewest runs of rows within both limits, in order and of even size, apart
// from the last. Fails with OUT_OF_RANGE if `multiple_of` rows already exceed
// one.
HEADROOM_API absl::StatusOr<std::vector<Interval>> PlanSlices(
    const SliceRequest& request);

}  // namespace headroom

#endif  // HEADROOM_SLICES_H_
