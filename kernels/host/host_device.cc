#include "kernels/host/host_device.h"

#include <cblas.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <variant>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"
#include "kernels/device.h"
#include "kernels/host/channel_sums.h"
#include "kernels/host/parallel.h"
#include "kernels/ops/grid.h"
#include "kernels/shapes.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {
namespace {

// Less work than this is not worth handing to another thread.
constexpr int64_t kElementsPerTask = 1 << 14;
constexpr int64_t kBytesPerTask = 1 << 20;
constexpr double kProductsPerTask = 1 << 18;

struct OneLane {
  template <typename Body>
  void ForEach(int64_t count, Body body) const {
    for (int64_t i = 0; i < count; ++i) body(i);
  }
};

template <typename AnyOp>
void RunRows(const AnyOp& op) {
  const Grid grid = op.grid();
  if (grid.width == 0) return;
  ParallelFor(grid.rows, CeilDiv(kElementsPerTask, grid.width),
              [op](int64_t begin, int64_t end) {
                for (int64_t row = begin; row < end; ++row) op(row, OneLane());
              });
}

// The part of C with the given rows and columns.
void MultiplyBlock(const MatrixProduct& p, Interval rows, Interval columns) {
  const auto order = [](MatrixProduct::Operand operand) {
    return operand.transposed ? CblasTrans : CblasNoTrans;
  };
  cblas_sgemm(
      CblasRowMajor, order(p.a), order(p.b), rows.size, columns.size, p.k, 1,
      p.a.data + rows.begin * (p.a.transposed ? 1 : p.k), p.a_stride(),
      p.b.data + columns.begin * (p.b.transposed ? p.k : 1), p.b_stride(),
      p.accumulate ? 1 : 0, p.c + rows.begin * p.n + columns.begin, p.n);
}

class HostDevice final : public Device {
 public:
  // The workspace stays in the cache between its two uses.
  HostDevice(Allocator& allocator, Stream stream)
      : Device(allocator, stream, 2 * kMiB * ThreadCount()) {}

  absl::Status Copy(const void* from, void* to, size_t bytes) override {
    ParallelFor(bytes, kBytesPerTask, [=](int64_t begin, int64_t end) {
      std::memcpy(static_cast<char*>(to) + begin,
                  static_cast<const char*>(from) + begin, end - begin);
    });
    return absl::OkStatus();
  }

  absl::Status Synchronize() override { return absl::OkStatus(); }

  absl::Status Launch(const Op& op) override {
    std::visit([](const auto& any) { RunRows(any); }, op);
    return absl::OkStatus();
  }

  // Each thread takes a share of the longer side of C.
  absl::Status Multiply(const MatrixProduct& p) override {
    if (std::max({p.m, p.n, p.k}) > std::numeric_limits<blasint>::max()) {
      return absl::OutOfRangeError(
          absl::StrCat("a product of ", p.m, " x ", p.k, " by ", p.k, " x ",
                       p.n, " is too large for the host BLAS's indices"));
    }
    const int64_t tasks = std::clamp<double>(
        static_cast<double>(p.m) * p.n * p.k / kProductsPerTask, 1,
        ThreadCount());
    const bool by_rows = p.m >= p.n;
    const int64_t side = by_rows ? p.m : p.n;
    ParallelFor(side, CeilDiv(side, tasks), [&](int64_t begin, int64_t end) {
      const Interval share = {begin, end - begin};
      MultiplyBlock(p, by_rows ? share : Interval{0, p.m},
                    by_rows ? Interval{0, p.n} : share);
    });
    return absl::OkStatus();
  }

  absl::Status SumChannels(ChannelLayout layout, DataType type,
                           const void* tensor, float* sums) override {
    const SumPlan plan(layout, kHostSumTuning);
    HEADROOM_ASSIGN_OR_RETURN(const Buffer partials,
                              Allocate<double>(plan.partials().elements()));
    SumChannelsOnHost(plan, type, tensor, partials.as<double>(), sums);
    return absl::OkStatus();
  }
};

}  // namespace

std::unique_ptr<Device> NewHostDevice(Allocator& allocator, Stream stream) {
  return std::make_unique<HostDevice>(allocator, stream);
}

}  // namespace headroom::kernels
