// The sums and sentences that the diagnosis of a log and of a pool share.

#ifndef HEADROOM_ALLOCATOR_REPORT_ARITHMETIC_H_
#define HEADROOM_ALLOCATOR_REPORT_ARITHMETIC_H_

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"

namespace headroom {

// Figures from a log can be anything, so sums saturate.
inline uint64_t Sum(uint64_t a, uint64_t b) {
  return a + std::min(b, std::numeric_limits<uint64_t>::max() - a);
}

// Fills $0, $1 and so on with readable sizes.
template <typename... Bytes>
std::string Sizes(const char* format, Bytes... bytes) {
  return absl::Substitute(format, FormatBytes(bytes)...);
}

// Live blocks plus the request exceed `bound`, which `what` names.
inline Diagnosis Overflow(Cause cause, uint64_t requested, uint64_t in_use,
                          uint64_t bound, const char* what) {
  const uint64_t excess = ExcessOver(Sum(in_use, requested), bound);
  return {cause,
          absl::StrCat(Sizes("$0 requested + $1 in use exceeds the $2 ",
                             requested, in_use, bound),
                       what, " by ", FormatBytes(excess)),
          excess};
}

inline Diagnosis HeldByOthers(uint64_t requested, uint64_t others,
                              uint64_t capacity, uint64_t available) {
  return {Cause::kHeldByOthers,
          Sizes("$0 requested with $1 available, because $2 of the $3 device "
                "is held outside this allocator",
                requested, available, others, capacity),
          ExcessOver(requested, available)};
}

inline Diagnosis RefusedWithRoom(uint64_t requested, uint64_t device_free) {
  return {Cause::kRefusedWithRoom,
          Sizes("$0 requested; the driver refused although it reported $1 free",
                requested, device_free),
          std::nullopt};
}

// For Headroom's own failures, whose figures have `unusable`.
Diagnosis DiagnosePool(const MemoryFigures& figures);

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_REPORT_ARITHMETIC_H_
