#include <cuda_runtime_api.h>

#include "allocator/base/prices.h"
#include "bench/allocator/machine.h"
#include "headroom/bytes.h"
#include "tests/fake_cuda/fake_cuda.h"

namespace headroom {

const char* StartMachine() {
  fake_cuda::Reset({.capacity = 1024 * kGiB, .instant = true});
  cudaSetDevice(0);
  return "StandIn";
}

double PriceOfStreamCalls(absl::FunctionRef<void()> calls) {
  const fake_cuda::InstantCalls before = fake_cuda::InstantCallsOfThread();
  calls();
  const fake_cuda::InstantCalls after = fake_cuda::InstantCallsOfThread();
  return price::kProbe * (after.probes - before.probes) +
         price::kEventRecord * (after.records - before.records) +
         price::kEventQuery * (after.queries - before.queries) +
         price::kStreamWait * (after.waits - before.waits);
}

}  // namespace headroom
