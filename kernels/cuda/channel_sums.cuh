// Carries out a SumPlan on a GPU.

#ifndef HEADROOM_KERNELS_CUDA_CHANNEL_SUMS_CUH_
#define HEADROOM_KERNELS_CUDA_CHANNEL_SUMS_CUH_

#include <cuda_runtime.h>

#include "kernels/cuda/cuda_sum_plan.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {

// Safe to repeat. A failed launch shows in cudaGetLastError().
void LaunchChannelSums(const CudaSumPlan& plan, DataType type,
                       const void* tensor, double* workspace, float* sums,
                       cudaStream_t stream);

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_CUDA_CHANNEL_SUMS_CUH_
