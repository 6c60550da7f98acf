// Sums run in float for a few dozen terms, which keeps pace with memory, and
// are then moved into double, which keeps billions of terms accurate.

#include "kernels/host/channel_sums.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

#include "kernels/half.h"
#include "kernels/host/parallel.h"
#include "kernels/host/vectors.h"
#include "kernels/shapes.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {
namespace {

// Neighbouring elements that are summed side by side. It is the same for every
// size of vector, so every processor makes the same additions in one order.
constexpr int64_t kColumns = 64;
constexpr int64_t kTermsInFloat = 64;
// Stretches of a strip that are read at once, each from end to end, as the
// hardware's prefetcher expects. Prefetching by hand slows cached tensors.
constexpr int64_t kStretches = 8;
constexpr int64_t kElementsPerTask = 1 << 18;

// Running sums that stay in registers.
template <typename Vectors>
struct Columns {
  template <typename T>
  void Add(const T* from) {
#pragma GCC unroll 16
    for (int i = 0; i < kColumns / Vectors::kLanes; ++i) {
      Vectors::Add(from + i * Vectors::kLanes, sums[i]);
    }
  }
  void AddTo(float* totals) const {
#pragma GCC unroll 16
    for (int i = 0; i < kColumns / Vectors::kLanes; ++i) {
      auto sum = sums[i];
      Vectors::Add(totals + i * Vectors::kLanes, sum);
      std::memcpy(totals + i * Vectors::kLanes, &sum, sizeof(sum));
    }
  }

  typename Vectors::Floats sums[kColumns / Vectors::kLanes] = {};
};

template <typename Vectors, typename T>
double SumRun(const T* data, int64_t length) {
  std::array<double, 8> totals = {};
  for (int64_t done = 0; done < length;) {
    const int64_t end = std::min(length, done + kTermsInFloat * kColumns);
    Columns<Vectors> columns;
    for (; end - done >= kColumns; done += kColumns) {
      columns.Add(data + done);
    }
    if (done < end) {
      std::array<T, kColumns> padded = {};
      std::copy(data + done, data + end, padded.begin());
      columns.Add(padded.data());
      done = end;
    }
    std::array<float, kColumns> sums = {};
    columns.AddTo(sums.data());
    for (int i = 0; i < 16; ++i) {
      sums[i] = (sums[i] + sums[i + 16]) + (sums[i + 32] + sums[i + 48]);
    }
    for (int i = 0; i < 8; ++i) totals[i] += double{sums[i]} + sums[i + 8];
  }
  for (int i = 0; i < 4; ++i) totals[i] += totals[i + 4];
  return (totals[0] + totals[1]) + (totals[2] + totals[3]);
}

// Adds `kRows` rows that lie `gap` apart to `sums`.
template <int kRows, typename Vectors, typename T>
void AddRows(const T* row, int64_t gap, int64_t count, float* sums) {
  int64_t column = 0;
  for (; count - column >= kColumns; column += kColumns) {
    Columns<Vectors> columns;
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) columns.Add(row + i * gap + column);
    columns.AddTo(sums + column);
  }
  for (; column < count; ++column) {
    float sum = 0;
    for (int i = 0; i < kRows; ++i) {
      sum += static_cast<float>(row[i * gap + column]);
    }
    sums[column] += sum;
  }
}

template <typename Vectors, typename T>
void SumStrip(const T* data, const Strip& strip, int64_t width,
              double* totals) {
  alignas(64) std::array<float, kHostSumTuning.strip_columns> sums;
  std::fill_n(sums.data(), strip.columns, 0);
  std::fill_n(totals, strip.columns, 0);
  const auto move_to_double = [&] {
    for (int64_t column = 0; column < strip.columns; ++column) {
      totals[column] += sums[column];
      sums[column] = 0;
    }
  };
  const int64_t stretch = strip.rows / kStretches;
  for (int64_t row = 0; row < stretch; ++row) {
    AddRows<kStretches, Vectors>(data + row * width, stretch * width,
                                 strip.columns, sums.data());
    if ((row + 1) % kTermsInFloat == 0) move_to_double();
  }
  for (int64_t row = stretch * kStretches; row < strip.rows; ++row) {
    AddRows<1, Vectors>(data + row * width, 0, strip.columns, sums.data());
  }
  AddRows<1, Vectors>(data + strip.rows * width, 0, strip.tail, sums.data());
  move_to_double();
}

template <typename T>
void SumAllBlocks(const SumPlan& plan, const void* memory, double* partials) {
  const auto* tensor = static_cast<const T*>(memory);
  const int64_t per_block = CeilDiv(plan.layout().elements(), plan.blocks());
  ParallelFor(plan.blocks(), CeilDiv(kElementsPerTask, per_block),
              [&](int64_t begin, int64_t end) {
                WithWidestVectors([&]<typename Vectors>(Vectors) {
                  for (int64_t block = begin; block < end; ++block) {
                    if (plan.by_runs()) {
                      const Run run = plan.RunAt(block);
                      partials[block] =
                          SumRun<Vectors>(tensor + run.offset, run.length);
                    } else {
                      const Strip strip = plan.StripAt(block);
                      SumStrip<Vectors>(tensor + strip.offset, strip,
                                        plan.width(), partials + strip.partial);
                    }
                  }
                });
              });
}

void AddUpPartials(const ChannelLayout& layout, const double* partials,
                   float* sums) {
  const int64_t grain = CeilDiv(kElementsPerTask, layout.outer * layout.inner);
  ParallelFor(layout.channels, grain, [&](int64_t begin, int64_t end) {
    std::vector<double> totals(end - begin);
    for (int64_t outer = 0; outer < layout.outer; ++outer) {
      const double* partial =
          partials + (outer * layout.channels + begin) * layout.inner;
      for (double& total : totals) {
        for (int64_t i = 0; i < layout.inner; ++i) total += *partial++;
      }
    }
    std::ranges::copy(totals, sums + begin);
  });
}

}  // namespace

void SumChannelsOnHost(const SumPlan& plan, DataType type, const void* tensor,
                       double* partials, float* sums) {
  switch (type) {
    case DataType::kFloat32:
      SumAllBlocks<float>(plan, tensor, partials);
      break;
    case DataType::kFloat16:
      SumAllBlocks<Float16>(plan, tensor, partials);
      break;
    case DataType::kBfloat16:
      SumAllBlocks<Bfloat16>(plan, tensor, partials);
      break;
  }
  AddUpPartials(plan.partials(), partials, sums);
}

}  // namespace headroom::kernels
