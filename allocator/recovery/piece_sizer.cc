#include "allocator/recovery/piece_sizer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "allocator/recovery/fill.h"

namespace headroom {
namespace {

constexpr size_t kFitsRemembered = 32;
// Room that has grown by this factor means that the pressure has eased.
constexpr double kRelief = 1.1;
// Memory may grow faster than the cost, so a line is trusted only this far
// beyond what has fitted.
constexpr double kReach = 4;
// Each failure makes it less likely that the largest fit would fit again.
constexpr double kFading = 0.9;
constexpr int64_t kLongestWait = 4096;

// Bytes for each unit of cost, by least squares. Unset if the costs are too
// alike to tell it from the fixed part.
std::optional<double> Slope(const std::deque<Sample>& fits) {
  constexpr double kLeastSpread = 0.02;
  Sample mean;
  for (const Sample& fit : fits) {
    mean.cost += fit.cost / fits.size();
    mean.bytes += fit.bytes / fits.size();
  }
  if (mean.cost == 0) return std::nullopt;
  double variance = 0;
  double covariance = 0;
  for (const Sample& fit : fits) {
    // Relative to the mean, so that no unit of cost overflows when squared.
    const double deviation = fit.cost / mean.cost - 1;
    variance += deviation * deviation;
    covariance += deviation * (fit.bytes - mean.bytes);
  }
  if (variance < kLeastSpread * kLeastSpread * fits.size() || covariance <= 0) {
    return std::nullopt;
  }
  return covariance / variance / mean.cost;
}

}  // namespace

double PieceSizer::Predict(double room) const {
  const std::optional<double> slope = Slope(fits_);
  // Charging the fixed part to the items errs low.
  if (!slope) return CostAt(room, {}, fits_.back());
  // The line is raised to pass above every fit, which allows for a noisy cost.
  double cost = kNoLimit;
  for (const Sample& fit : fits_) {
    cost = std::min(cost, fit.cost + (room - fit.bytes) / *slope);
  }
  return cost;
}

bool PieceSizer::Relieved(double room) const {
  return has_failed_ && room > kRelief * room_at_failure_;
}

// With a large fixed part, a prediction from one piece errs so low that it
// would keep pieces small for ever. So they double when memory returns, or
// towards a count that has fitted and took more than they do.
double PieceSizer::WayBack(double room) const {
  const Sample latest = fits_.back();
  if (Relieved(room)) return 2 * latest.cost;
  const bool has_room =
      latest.bytes < std::min(largest_fit_.bytes, bytes_before_overreach_) &&
      largest_fit_.bytes <= room;
  return has_room ? std::min(2 * latest.cost, largest_fit_.cost) : 0;
}

double PieceSizer::Limit(double room) const {
  // While a count fails, the fits were of other items and Retries knows best.
  if (!has_limit() || fits_.empty() || (failing_ && unit_ == Unit::kItems)) {
    return kNoLimit;
  }
  double limit = kFill * Predict(room);
  if (has_failed_) limit = std::min(limit, kReach * largest_fit_.cost);
  if (largest_fit_since_failure_.bytes <= room) {
    limit = std::max(limit, largest_fit_since_failure_.cost);
  }
  if (unit_ == Unit::kItems) limit = std::max(limit, WayBack(room));
  const bool capped = fits_under_ceiling_ > 0 && !Relieved(room);
  return capped ? std::min(limit, ceiling_) : limit;
}

void PieceSizer::OnFit(Sample fit) {
  failing_ = false;
  if (fits_under_ceiling_ > 0) --fits_under_ceiling_;
  if (fit.cost >= largest_fit_.cost) largest_fit_ = fit;
  credible_cost_ = std::max(credible_cost_, fit.cost);
  if (fit.cost >= largest_fit_since_failure_.cost) {
    largest_fit_since_failure_ = fit;
  }
  fits_.push_back(fit);
  if (fits_.size() > (unit_ == Unit::kCost ? kFitsRemembered : 1)) {
    fits_.pop_front();
  }
}

void PieceSizer::OnFailure(Sample failed, double room) {
  if (std::exchange(failing_, true)) return;
  const double fitted = std::exchange(largest_fit_since_failure_, {}).cost;
  // A prediction that keeps failing is tried ever more rarely. But if a count
  // that has fitted fails, the items were heavy, and the next may not be.
  const bool mispredicted =
      has_failed_ && !Relieved(room) &&
      (unit_ == Unit::kCost || failed.cost > credible_cost_);
  wait_ = mispredicted ? std::min(wait_ * 4, kLongestWait) : (wait_ + 1) / 2;
  fits_under_ceiling_ = wait_;
  credible_cost_ *= kFading;
  const bool grew = !fits_.empty() && failed.cost > fits_.back().cost;
  bytes_before_overreach_ = grew ? fits_.back().bytes : kNoLimit;

  // The ceiling may last, so one very heavy piece must not bring it far down.
  Retries retry;
  retry.OnFailure(failed, room);
  ceiling_ = std::max(
      {retry.limit(), failed.cost / 2, fitted < failed.cost ? fitted : 0});
  has_failed_ = true;
  room_at_failure_ = room;
}

}  // namespace headroom
