// How the sum over each channel is cut up, on the host and on a GPU.
//
// Blocks of the tensor are summed independently into partial sums in double,
// which a second pass adds up by channel. The cut depends on the shape alone,
// never on timing or the number of threads, so results repeat bit for bit.

#ifndef HEADROOM_KERNELS_SUM_PLAN_H_
#define HEADROOM_KERNELS_SUM_PLAN_H_

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "kernels/shapes.h"

namespace headroom::kernels {

enum class DataType { kFloat32, kFloat16, kBfloat16 };

constexpr int64_t SizeOf(DataType type) {
  return type == DataType::kFloat32 ? 4 : 2;
}

// A tensor seen as [outer, channels, inner].
struct ChannelLayout {
  static constexpr ChannelLayout Nhwc(ImageShape shape) {
    return {shape.pixels(), shape.channels, 1};
  }
  static constexpr ChannelLayout Nchw(ImageShape shape) {
    return {shape.batch, shape.channels, shape.height * shape.width};
  }

  constexpr int64_t elements() const { return outer * channels * inner; }

  int64_t outer = 1;
  int64_t channels = 1;
  int64_t inner = 1;
};

// The sizes that suit a device.
struct SumTuning {
  int64_t runs;  // Enough to keep it busy.
  int64_t longest_run;
  int64_t strips;  // Likewise.
  int64_t strip_columns;
  // A shorter strip would spend too much of its time on its partial sums.
  int64_t least_strip_rows;
};

// Part of one channel's plane, which gives one partial sum.
struct Run {
  int64_t offset;
  int64_t length;
};

// Part of the tensor seen as a matrix, which gives a partial sum per column.
struct Strip {
  int64_t offset;
  int64_t rows;
  int64_t columns;
  int64_t tail;     // The columns in one more row, where the tensor ends.
  int64_t partial;  // Where its sums go.
};

class SumPlan {
 public:
  // `layout` is not empty.
  constexpr SumPlan(ChannelLayout layout, SumTuning tuning)
      : layout_(layout),
        tuning_(tuning),
        by_runs_(layout.inner >= (layout.outer < kFewRows ? 32 : kRunUnit)) {
    if (by_runs_) {
      run_length_ = std::min(
          CeilDiv(layout.elements(), tuning.runs * kRunUnit) * kRunUnit,
          tuning.longest_run);
      across_ = CeilDiv(layout.inner, run_length_);
      blocks_ = layout.outer * layout.channels * across_;
      partials_ = {layout.outer, layout.channels, across_};
      return;
    }
    // Short rows are laid end to end, to a length that whole vectors fill.
    const int64_t row = layout.channels * layout.inner;
    const int64_t unit = kVector / std::gcd(row, kVector);
    const int64_t wanted = CeilDiv(CeilDiv(kLeastWidth, row), unit) * unit;
    const int64_t fold = wanted <= layout.outer ? wanted : 1;
    width_ = row * fold;
    rows_ = layout.outer / fold;
    across_ = CeilDiv(width_, tuning.strip_columns);
    strip_rows_ = std::max(tuning.least_strip_rows,
                           CeilDiv(rows_, CeilDiv(tuning.strips, across_)));
    const int64_t down = CeilDiv(rows_, strip_rows_);
    blocks_ = down * across_;
    partials_ = {down * fold, layout.channels, layout.inner};
  }

  // Long planes are cut into runs, and all else into strips.
  constexpr bool by_runs() const { return by_runs_; }
  constexpr int64_t blocks() const { return blocks_; }
  constexpr const ChannelLayout& layout() const { return layout_; }
  // The partial sums are a smaller tensor with the same channels.
  constexpr const ChannelLayout& partials() const { return partials_; }
  // From one row of a strip to the next.
  constexpr int64_t width() const { return width_; }

  // Its sum goes to partial `block`.
  constexpr Run RunAt(int64_t block) const {
    const int64_t first = block % across_ * run_length_;
    return {block / across_ * layout_.inner + first,
            std::min(run_length_, layout_.inner - first)};
  }

  constexpr Strip StripAt(int64_t block) const {
    const int64_t row = block / across_ * strip_rows_;
    const int64_t column = block % across_ * tuning_.strip_columns;
    const int64_t rows = std::min(strip_rows_, rows_ - row);
    const int64_t columns = std::min(tuning_.strip_columns, width_ - column);
    const int64_t rest = layout_.elements() - rows_ * width_ - column;
    return {row * width_ + column, rows, columns,
            row + rows == rows_ ? std::clamp<int64_t>(rest, 0, columns) : 0,
            block / across_ * width_ + column};
  }

 private:
  static constexpr int64_t kVector = 8;
  static constexpr int64_t kLeastWidth = 1024;
  // With fewer, the partial sums of strips would rival the tensor in size.
  static constexpr int64_t kFewRows = 16;
  static constexpr int64_t kRunUnit = 512;

  ChannelLayout layout_;
  SumTuning tuning_;
  bool by_runs_;
  int64_t blocks_ = 0;
  int64_t across_ = 0;  // Blocks in a plane, or in a row.
  ChannelLayout partials_;
  int64_t run_length_ = 0;
  int64_t width_ = 0;
  int64_t rows_ = 0;
  int64_t strip_rows_ = 0;
};

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_SUM_PLAN_H_
