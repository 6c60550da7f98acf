// Carries out a SumPlan on the host.

#ifndef HEADROOM_KERNELS_HOST_CHANNEL_SUMS_H_
#define HEADROOM_KERNELS_HOST_CHANNEL_SUMS_H_

#include "kernels/sum_plan.h"

namespace headroom::kernels {

// A strip's running sums fit the first-level cache.
inline constexpr SumTuning kHostSumTuning = {
    .runs = 64, .longest_run = 1 << 16, .strips = 64, .strip_columns = 4096, .least_strip_rows = 256};

void SumChannelsOnHost(const SumPlan& plan, DataType type, const void* tensor,
                       double* partials, float* sums);

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_HOST_CHANNEL_SUMS_H_
