// What the allocator's benchmarks run on. Each program is linked twice: with
// the real CUDA runtime, and with a stand-in on which every call is nearly
// free.

#ifndef HEADROOM_BENCH_ALLOCATOR_MACHINE_H_
#define HEADROOM_BENCH_ALLOCATOR_MACHINE_H_

#include <cuda_runtime_api.h>

#include "absl/functional/function_ref.h"

namespace headroom {

// Starts the driver. Returns "Gpu" or "StandIn", which begins the name of every
// benchmark, or null if there is no GPU.
const char* StartMachine();

// What the probes, events and stream waits made during `calls` would cost at
// published prices. Zero on a GPU, where they are part of the measured time.
double PriceOfStreamCalls(absl::FunctionRef<void()> calls);

inline cudaStream_t NewCudaStream() {
  cudaStream_t stream = nullptr;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  return stream;
}

}  // namespace headroom

#endif  // HEADROOM_BENCH_ALLOCATOR_MACHINE_H_
