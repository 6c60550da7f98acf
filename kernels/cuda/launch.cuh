// Launches a kernel in plain C++, so that the emulated GPU's host compiler can
// read it too.

#ifndef HEADROOM_KERNELS_CUDA_LAUNCH_CUH_
#define HEADROOM_KERNELS_CUDA_LAUNCH_CUH_

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

namespace headroom::kernels {

// The grid may have fewer than `blocks`, so the kernel must stride by its size.
// A failure shows in cudaGetLastError().
template <typename... Parameters, typename... Arguments>
void LaunchKernel(void (*kernel)(Parameters...), int64_t blocks, dim3 threads,
                  cudaStream_t stream, const Arguments&... arguments) {
  constexpr int64_t kMostBlocks = 1 << 15;
  const cudaLaunchConfig_t config = {
      .gridDim = static_cast<unsigned>(std::min(blocks, kMostBlocks)),
      .blockDim = threads,
      .stream = stream};
  cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_CUDA_LAUNCH_CUH_
