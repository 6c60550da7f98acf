// As on the host, short sums run in float and long ones in double. CUB's
// reductions add in a fixed order, and nothing here is atomic.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/cuda_sum_plan.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/shapes.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {
namespace {

constexpr int kWarp = CudaSumPlan::kWarp;
constexpr int kWarps = CudaSumPlan::kWarps;
constexpr int kThreads = kWarps * kWarp;
constexpr int kStripColumns = CudaSumPlan::kTuning.strip_columns;
constexpr int kLoadsInFlight = 16;
constexpr int kWidePack = 4;

// What one load fetches.
template <typename T, int kSize>
struct alignas(kSize * sizeof(T)) Pack {
  T values[kSize];
};

template <int kSize, typename T>
__device__ void AddPack(const T* from, float (&sums)[kSize]) {
  const auto pack = *reinterpret_cast<const Pack<T, kSize>*>(from);
#pragma unroll
  for (int i = 0; i < kSize; ++i) sums[i] += static_cast<float>(pack.values[i]);
}

// Adds `count` packs that lie `stride` elements apart to `totals`.
template <int kSize, typename T>
__device__ void AddPacks(const T* from, int64_t count, int64_t stride,
                         double (&totals)[kSize]) {
  for (int64_t done = 0; done < count; done += kLoadsInFlight) {
    float sums[kSize] = {};
    const T* first = from + done * stride;
    if (count - done >= kLoadsInFlight) {
#pragma unroll
      for (int i = 0; i < kLoadsInFlight; ++i)
        AddPack(first + i * stride, sums);
    } else {
#pragma unroll 4
      for (int i = 0; i < count - done; ++i) AddPack(first + i * stride, sums);
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) totals[i] += sums[i];
  }
}

template <typename T, int kSize>
__global__ void SumRuns(SumPlan plan, const T* __restrict__ tensor,
                        double* __restrict__ partials) {
  using Reduce = cub::WarpReduce<double>;
  __shared__ typename Reduce::TempStorage storage[kWarps];
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
  for (int64_t block = int64_t{blockIdx.x} * kWarps + warp;
       block < plan.blocks(); block += int64_t{gridDim.x} * kWarps) {
    const Run run = plan.RunAt(block);
    double totals[kSize] = {};
    AddPacks(tensor + run.offset + lane * kSize,
             CeilDiv(run.length / kSize - lane, kWarp), kWarp * kSize, totals);
    for (int i = 1; i < kSize; ++i) totals[0] += totals[i];
    const double sum = Reduce(storage[warp]).Sum(totals[0]);
    if (lane == 0) partials[block] = sum;
    __syncwarp();
  }
}

// The warps take the rows in turn, and then their sums are added up.
template <typename T, int kSize>
__global__ void SumStrips(SumPlan plan, const T* __restrict__ tensor,
                          double* __restrict__ partials) {
  __shared__ double by_warp[kWarps][kStripColumns];
  const int warp = threadIdx.x / kWarp;
  const int lane = threadIdx.x % kWarp;
  for (int64_t block = blockIdx.x; block < plan.blocks(); block += gridDim.x) {
    const Strip strip = plan.StripAt(block);
    const T* top = tensor + strip.offset;
    for (int column = lane * kSize; column < strip.columns;
         column += kWarp * kSize) {
      double totals[kSize] = {};
      AddPacks(top + warp * plan.width() + column,
               CeilDiv(strip.rows - warp, kWarps), kWarps * plan.width(),
               totals);
#pragma unroll
      for (int i = 0; i < kSize; ++i) by_warp[warp][column + i] = totals[i];
    }
    __syncthreads();  // Every warp has written.
    if (const int column = threadIdx.x; column < strip.columns) {
      double total = 0;
#pragma unroll
      for (int i = 0; i < kWarps; ++i) total += by_warp[i][column];
      if (column < strip.tail) {
        total += static_cast<float>(top[strip.rows * plan.width() + column]);
      }
      partials[strip.partial + column] = total;
    }
    __syncthreads();  // The next strip may overwrite.
  }
}

// Cuts each channel's partial sums into `groups`, and gives a sum for each.
template <typename Sum>
__global__ void AddUpPartials(ChannelLayout layout, int64_t groups,
                              const double* __restrict__ partials,
                              Sum* __restrict__ sums) {
  using Reduce = cub::BlockReduce<double, kThreads>;
  __shared__ Reduce::TempStorage storage;
  for (int64_t block = blockIdx.x; block < layout.channels * groups;
       block += gridDim.x) {
    const int64_t channel = block / groups;
    double total = 0;
#pragma unroll 4
    for (int64_t i = block % groups * kThreads + threadIdx.x;
         i < layout.outer * layout.inner; i += groups * kThreads) {
      const int64_t plane = i / layout.inner * layout.channels + channel;
      total += partials[plane * layout.inner + i % layout.inner];
    }
    total = Reduce(storage).Sum(total);
    if (threadIdx.x == 0) sums[block] = static_cast<Sum>(total);
    __syncthreads();  // The next reduction may overwrite.
  }
}

template <typename T>
void LaunchBlocks(const CudaSumPlan& plan, const void* tensor, double* partials,
                  cudaStream_t stream) {
  const int64_t line = plan.by_runs() ? plan.layout().inner : plan.width();
  const bool wide =
      line % kWidePack == 0 &&
      reinterpret_cast<uintptr_t>(tensor) % sizeof(Pack<T, kWidePack>) == 0;
  auto* kernel = wide ? SumStrips<T, kWidePack> : SumStrips<T, 1>;
  if (plan.by_runs()) kernel = wide ? SumRuns<T, kWidePack> : SumRuns<T, 1>;
  LaunchKernel(kernel, plan.thread_blocks(), kThreads, stream, plan,
               static_cast<const T*>(tensor), partials);
}

}  // namespace

void LaunchChannelSums(const CudaSumPlan& plan, DataType type,
                       const void* tensor, double* workspace, float* sums,
                       cudaStream_t stream) {
  switch (type) {
    case DataType::kFloat32:
      LaunchBlocks<float>(plan, tensor, workspace, stream);
      break;
    case DataType::kFloat16:
      LaunchBlocks<__half>(plan, tensor, workspace, stream);
      break;
    case DataType::kBfloat16:
      LaunchBlocks<__nv_bfloat16>(plan, tensor, workspace, stream);
      break;
  }
  ChannelLayout layout = plan.partials();
  double* partials = workspace;
  if (const int64_t groups = plan.groups(); groups > 1) {
    partials += layout.elements();
    LaunchKernel(AddUpPartials<double>, layout.channels * groups, kThreads,
                 stream, layout, groups, workspace, partials);
    layout = {1, layout.channels, groups};
  }
  LaunchKernel(AddUpPartials<float>, layout.channels, kThreads, stream, layout,
               1, partials, sums);
}

}  // namespace headroom::kernels
