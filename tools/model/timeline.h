// Memory over the course of a trace.

#ifndef HEADROOM_TOOLS_MODEL_TIMELINE_H_
#define HEADROOM_TOOLS_MODEL_TIMELINE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace headroom {

// Keeps a bounded number of points, each the peak of stride() events, so that
// a trace of any length fits and no spike is lost.
class Timeline {
 public:
  struct Point {
    uint64_t live = 0;
    uint64_t reserved = 0;
  };

  void Add(Point point) {
    if (events_ == kMaxPoints * stride_) Halve();
    if (events_++ % stride_ == 0) points_.push_back(point);
    points_.back() = Higher(points_.back(), point);
    peak_ = Higher(peak_, point);
  }

  const std::vector<Point>& points() const { return points_; }
  uint64_t stride() const { return stride_; }
  Point peak() const { return peak_; }

 private:
  static constexpr size_t kMaxPoints = 8192;

  static Point Higher(Point a, Point b) {
    return {std::max(a.live, b.live), std::max(a.reserved, b.reserved)};
  }

  void Halve() {
    for (size_t i = 0; i < kMaxPoints / 2; ++i) {
      points_[i] = Higher(points_[2 * i], points_[2 * i + 1]);
    }
    points_.resize(kMaxPoints / 2);
    stride_ *= 2;
  }

  std::vector<Point> points_;
  uint64_t events_ = 0;
  uint64_t stride_ = 1;
  Point peak_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_TIMELINE_H_
