// Takes the place of the toolkit's header, so that a host compiler can build a
// .cu file for the emulated GPU.

#ifndef HEADROOM_TESTS_EMULATOR_INCLUDE_CUDA_RUNTIME_H_
#define HEADROOM_TESTS_EMULATOR_INCLUDE_CUDA_RUNTIME_H_

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <tuple>

#include "tests/emulator/grid.h"

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)

// A host thread runs one block at a time.
#undef __shared__
#define __shared__ static thread_local
#undef __launch_bounds__
#define __launch_bounds__(...)

inline void __syncthreads() { emulator::AwaitBlock(); }
inline void __syncwarp() { emulator::AwaitWarp(); }
inline long long clock64() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

// The arguments are copied at the launch, and again for each thread.
template <typename... Parameters, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config,
                               void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  emulator::Launch(*config,
                   [kernel, copies = std::tuple<Parameters...>(arguments...)] {
                     std::apply(kernel, copies);
                   });
  return cudaSuccess;
}

template <typename T>
cudaError_t cudaMalloc(T** pointer, size_t bytes) {
  return cudaMalloc(reinterpret_cast<void**>(pointer), bytes);
}

// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

#endif  // HEADROOM_TESTS_EMULATOR_INCLUDE_CUDA_RUNTIME_H_
