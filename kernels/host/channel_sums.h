// Carries out a SumPlan on the host.

#ifndef HEADROOM_KERNELS_HOST_CHANNEL_SUMS_H_
#define HEADROOM_KERNELS_HOST_CHANNEL_SUMS_H_

#include "kernels/sum_plan.h"

namespace headroom::kernels {

// A strip's rows span several pages, and its running sums stay in the cache.
inline constexpr SumTuning kHostSumTuning = {.runs = 64,
                                             .longest_run = 1 << 16,
                                             .strips = 64,
                                             .strip_columns = 16384,
                                             .least_strip_rows = 512};

void SumChannelsOnHost(const SumPlan& plan, DataType type, const void* tensor,
                       double* partials, float* sums);

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_HOST_CHANNEL_SUMS_H_
