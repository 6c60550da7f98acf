// How much work fills the room, and how much less to try when it did not. The
// batcher, the search and RunWithinBudget() share this one policy.

#ifndef HEADROOM_ALLOCATOR_RECOVERY_FILL_H_
#define HEADROOM_ALLOCATOR_RECOVERY_FILL_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

namespace headroom {

inline constexpr double kNoLimit = std::numeric_limits<double>::infinity();

// The share of a prediction to aim for, since part-used pages take some room.
// It is as low as the search's promise of 1% allows.
inline constexpr double kFill = 0.994;

// Some work, in any unit of cost, and the bytes that it took or had asked for.
struct Sample {
  double cost = 0;
  double bytes = 0;
};

// Where the line through two samples reaches `bytes`.
inline double CostAt(double bytes, Sample low, Sample high) {
  if (high.bytes <= low.bytes || high.cost <= low.cost) return kNoLimit;
  return high.cost + (bytes - high.bytes) * (high.cost - low.cost) /
                         (high.bytes - low.bytes);
}

// The limit on the next try, after failures in a row.
class Retries {
 public:
  double limit() const { return limit_; }

  // `failed.bytes` is 0 if the demand is not known.
  void OnFailure(Sample failed, double room) {
    // A failure shows only the demand up to the block that was refused. Scaling
    // by that alone would fail a hundred-layer network once for each layer, so
    // every failure in a row allows more for what is still unseen.
    constexpr std::array kCaution = {0.9, 0.7, 0.5};
    const double share =
        failed.bytes == 0 ? 0.5 : std::min(1.0, room / failed.bytes);
    limit_ = failed.cost * share *
             kCaution[std::min(failures_++, kCaution.size() - 1)];
  }

 private:
  double limit_ = kNoLimit;
  size_t failures_ = 0;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_RECOVERY_FILL_H_
