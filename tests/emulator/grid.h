// Runs a kernel's threads on the host.
//
// Each thread of a block is a fiber that runs alone until it reaches a barrier
// or ends. Blocks and threads go in a shuffled order, so code that counts on an
// order which no barrier enforces goes wrong.

#ifndef HEADROOM_TESTS_EMULATOR_GRID_H_
#define HEADROOM_TESTS_EMULATOR_GRID_H_

#include <cuda_runtime_api.h>

#include <functional>

// Those of the thread that is running.
extern constinit thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

inline constexpr int kWarp = 32;

// The running thread's place in its block.
inline int Rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

// Queues `thread` on the fake driver, to be run once for each thread of the
// grid. A launch that a GPU would refuse is a breach.
void Launch(const cudaLaunchConfig_t& config, std::function<void()> thread);

// Each waits for the threads that have not ended.
void AwaitBlock();
void AwaitWarp();

}  // namespace emulator

#endif  // HEADROOM_TESTS_EMULATOR_GRID_H_
