// The launches that carry out a SumPlan on a GPU.

#ifndef HEADROOM_KERNELS_CUDA_CUDA_SUM_PLAN_H_
#define HEADROOM_KERNELS_CUDA_CUDA_SUM_PLAN_H_

#include <cstdint>

#include "kernels/shapes.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {

// A run takes a warp, and a strip a thread block. The sizes suit an H100, but
// are the same on every GPU, so that all of them add in one order.
class CudaSumPlan : public SumPlan {
 public:
  static constexpr int kWarp = 32;
  static constexpr int kWarps = 8;  // In a thread block.
  // Each of 132 multiprocessors holds eight such blocks.
  static constexpr int64_t kResidentBlocks = 132 * 8;
  static constexpr SumTuning kTuning = {.runs = kResidentBlocks * kWarps,
                                        .longest_run = 1 << 13,
                                        .strips = kResidentBlocks,
                                        .strip_columns = 128,
                                        .least_strip_rows = 64};

  constexpr explicit CudaSumPlan(ChannelLayout layout)
      : SumPlan(layout, kTuning) {}

  constexpr int64_t thread_blocks() const {
    return CeilDiv(blocks(), by_runs() ? kWarps : 1);
  }

  // A block adds up a channel's partial sums. Few channels have many each, so
  // a launch in between first reduces them to this many.
  constexpr int64_t groups() const {
    const int64_t per_thread =
        CeilDiv(partials().outer * partials().inner, kWarps * kWarp);
    return per_thread > 8 ? CeilDiv(per_thread, 2) : 1;
  }

  constexpr int64_t workspace_elements() const {
    return partials().elements() + layout().channels * groups();
  }
};

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_CUDA_CUDA_SUM_PLAN_H_
