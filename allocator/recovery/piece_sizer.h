// Decides how much a piece may cost, from figures alone.

#ifndef HEADROOM_ALLOCATOR_RECOVERY_PIECE_SIZER_H_
#define HEADROOM_ALLOCATOR_RECOVERY_PIECE_SIZER_H_

#include <cstdint>
#include <deque>

#include "allocator/recovery/fill.h"

namespace headroom {

// The peaks of recent pieces predict what fits. Where a failure proves them
// wrong, it sets a ceiling for a while. `room` is always the bytes that a piece
// starting now could take.
class PieceSizer {
 public:
  // A caller's cost means the same in every batch, so many pieces inform the
  // prediction. A count of items does not, so only the latest piece does.
  enum class Unit : uint8_t { kItems, kCost };

  explicit PieceSizer(Unit unit) : unit_(unit) {}

  // Until it has, Limit() ignores the room.
  bool has_limit() const {
    return has_failed_ || (unit_ == Unit::kCost && !fits_.empty());
  }
  double Limit(double room) const;

  void OnFit(Sample fit);
  void OnFailure(Sample failed, double room);

 private:
  double Predict(double room) const;
  double WayBack(double room) const;
  bool Relieved(double room) const;

  Unit unit_;
  std::deque<Sample> fits_;  // The latest is last.
  Sample largest_fit_;
  double credible_cost_ =
      0;  // Of that fit, less a share for each failure since.

  bool has_failed_ = false;
  bool failing_ = false;
  double room_at_failure_ = 0;
  Sample largest_fit_since_failure_;
  // What the last piece took before a larger one failed.
  double bytes_before_overreach_ = kNoLimit;
  double ceiling_ = kNoLimit;
  int64_t fits_under_ceiling_ = 0;  // Until it lifts.
  int64_t wait_ = 1;                // What that started from.
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_RECOVERY_PIECE_SIZER_H_
