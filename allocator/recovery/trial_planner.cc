#include "allocator/recovery/trial_planner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <optional>

#include "allocator/recovery/fill.h"
#include "allocator/recovery/sizes.h"
#include "headroom/batch_search.h"

namespace headroom {
namespace {

// The search ends when no size this many times the largest fit can fit.
constexpr double kTolerance = 1.01;
// A line is trusted a little less, as it may bend beyond the last fit.
constexpr double kLineTolerance = 1.009;
// How far from a line a peak may lie, as a share of the room and for the
// rounding of blocks.
constexpr double kStraightness = 1e-4;
constexpr double kRoundingBytes = 16 << 10;
// Peaks at sizes closer than this differ by little more than that rounding.
constexpr int64_t kLeastSpread = 8;

// Few enough that they and a whole bisection cost less than two bisections.
int PredictionsFor(AllowedSizes allowed) {
  const int bisections =
      std::bit_width<uint64_t>((allowed.max - allowed.min) / allowed.step);
  return std::clamp(bisections - 2, 2, 4);
}

}  // namespace

TrialPlanner::TrialPlanner(AllowedSizes allowed, double margin)
    : allowed_(allowed),
      margin_(margin),
      predictions_(PredictionsFor(allowed)),
      too_large_(allowed.max + allowed.step) {}

void TrialPlanner::Record(const BatchTrial& trial, uint64_t resting,
                          uint64_t room) {
  ++trials_;
  resting_ = resting;
  capacity_ = resting_ + room;
  if (trial.fits) {
    peaks_[trial.size] = trial.peak_bytes;
    return;
  }
  too_large_ = trial.size;
  too_large_peak_ = trial.peak_bytes;
  // Larger fits no longer count: the memory they had may be gone.
  peaks_.erase(peaks_.lower_bound(too_large_), peaks_.end());
}

int64_t TrialPlanner::LargestFit() const {
  return peaks_.empty() ? 0 : peaks_.rbegin()->first;
}

int64_t TrialPlanner::Answer() const {
  if (peaks_.empty()) return 0;
  const auto [size, peak] = *peaks_.rbegin();
  if (size == allowed_.max && peak <= (1 - margin_) * capacity_) return size;
  return allowed_.Floor(size * (1 - margin_));
}

std::optional<int64_t> TrialPlanner::Next() const {
  if (too_large_ == allowed_.min) return std::nullopt;
  if (peaks_.empty()) return allowed_.min;
  if (Settled()) {
    // This trial is also a check of the line, and may reopen the search.
    if (HasFitted(Answer())) return std::nullopt;
    return Answer();
  }
  const double low = LargestFit();
  const double guess =
      trials_ <= predictions_ ? Predict() : (low + too_large_) / 2;
  // Nothing is gained by trying closer to either end than the tolerance.
  const int64_t above = allowed_.Floor(low * kTolerance) + allowed_.step;
  const int64_t below = too_large_ - allowed_.step;
  return std::clamp(allowed_.Floor(guess), std::min(above, below), below);
}

bool TrialPlanner::Settled() const {
  const int64_t largest = LargestFit();
  if (largest == allowed_.max) return true;
  // The maximum is worth a trial, however close it is.
  if (too_large_ <= allowed_.max &&
      too_large_ - allowed_.step <= largest * kTolerance) {
    return true;
  }
  return LooksLinear() &&
         allowed_.Floor(SizeAtCapacity()) <= largest * kLineTolerance;
}

// Three points of a staircase can line up by chance, so it takes four, of which
// the confirmation can be the last.
bool TrialPlanner::LooksLinear() const {
  const int points = HasFitted(Answer()) ? 4 : 3;
  if (std::ssize(peaks_) < points) return false;
  const auto lowest = std::prev(peaks_.end(), points);
  const auto [high, high_peak] = *peaks_.rbegin();
  const double slope = (high_peak - lowest->second) / (high - lowest->first);
  const double slack = kStraightness * (capacity_ - resting_) + kRoundingBytes;
  return std::all_of(lowest, peaks_.end(), [&](const auto& point) {
    const double on_line =
        lowest->second + slope * (point.first - lowest->first);
    return std::abs(point.second - on_line) <= slack;
  });
}

// Extends the line through the two largest fits. With only one, all of its
// memory is charged to its items, which errs low.
double TrialPlanner::SizeAtCapacity() const {
  const auto [size, peak] = *peaks_.rbegin();
  Sample lower = {0, resting_};
  if (peaks_.size() > 1) {
    const auto [lower_size, lower_peak] = *std::next(peaks_.rbegin());
    lower = {static_cast<double>(lower_size), lower_peak};
  }
  return CostAt(capacity_, lower, {static_cast<double>(size), peak});
}

double TrialPlanner::Predict() const {
  const double full = SizeAtCapacity();
  double on_line = allowed_.Floor(full * kFill);
  // Among small sizes, the rounding alone can exceed the tolerance.
  if (on_line * kLineTolerance < allowed_.Floor(full)) on_line += allowed_.step;
  if (trials_ == 1 && allowed_.max > 64 * kLeastSpread) {
    return std::max<double>(on_line, allowed_.min + kLeastSpread);
  }
  if (too_large_ > allowed_.max || on_line * kTolerance < too_large_) {
    return on_line;
  }
  // The line has been proved wrong, so go by the failure's own figures.
  const auto [size, peak] = *peaks_.rbegin();
  const double share = too_large_peak_ > std::max(capacity_, peak)
                           ? (capacity_ - peak) / (too_large_peak_ - peak)
                           : 1;
  return std::min(size + share * (too_large_ - size),
                  std::ceil(too_large_ / kTolerance));
}

}  // namespace headroom
