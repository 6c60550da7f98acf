#include <cuda_runtime_api.h>

#include <cstdio>

#include "bench/allocator/machine.h"

namespace headroom {

const char* StartMachine() {
  const cudaError_t error = cudaSetDevice(0);
  if (error == cudaSuccess) return "Gpu";
  std::fprintf(stderr, "no GPU: %s\n", cudaGetErrorString(error));
  return nullptr;
}

double PriceOfStreamCalls(absl::FunctionRef<void()> calls) {
  calls();
  return 0;
}

}  // namespace headroom
