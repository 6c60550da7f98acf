// The host time of each driver call that Headroom makes, in microseconds.

#include <benchmark/benchmark.h>
#include <cuda.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/strings/str_cat.h"
#include "allocator/backend/cuda/driver.h"
#include "bench/allocator/machine.h"
#include "headroom/bytes.h"
#include "headroom/out_of_memory.h"

// Times one driver call, or a number of them.
#define HEADROOM_TIME(name, ...) HEADROOM_TIME_N(1, name, __VA_ARGS__)
#define HEADROOM_TIME_N(n, name, ...) \
  Time(state, #name, n, [&] { return Cu().name(__VA_ARGS__); })

namespace headroom {
namespace {

const Driver& Cu() {
  static const Driver* const driver = ValueOrThrow(Driver::Get());
  return *driver;
}

void Time(benchmark::State& state, const char* name, int times,
          const std::function<CUresult()>& call) {
  if (state.error_occurred()) return;
  const auto start = std::chrono::steady_clock::now();
  CUresult result = CUDA_SUCCESS;
  for (int i = 0; i < times; ++i) result = call();
  const std::chrono::duration<double, std::micro> time =
      std::chrono::steady_clock::now() - start;
  state.counters[name] = {state.counters[name] + time.count() / times,
                          benchmark::Counter::kAvgIterations};
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
    state.SkipWithError(Cu().ToStatus(result, name).ToString().c_str());
  }
}

void Page(benchmark::State& state) {
  const uint64_t bytes = state.range(0) * kMiB;
  const CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                  CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = access.location};
  while (state.KeepRunning()) {
    CUdeviceptr address = 0;
    CUmemGenericAllocationHandle page = 0;
    HEADROOM_TIME(MemAddressReserve, &address, bytes, 0, 0, 0);
    HEADROOM_TIME(MemCreate, &page, bytes, &properties, 0);
    HEADROOM_TIME(MemMap, address, bytes, 0, page, 0);
    HEADROOM_TIME(MemSetAccess, address, bytes, &access, 1);
    HEADROOM_TIME(MemUnmap, address, bytes);
    HEADROOM_TIME(MemRelease, page);
    HEADROOM_TIME(MemAddressFree, address, bytes);
  }
}

void Region(benchmark::State& state) {
  const uint64_t bytes = state.range(0) * kMiB;
  while (state.KeepRunning()) {
    CUdeviceptr address = 0;
    void* pinned = nullptr;
    HEADROOM_TIME(MemAlloc, &address, bytes);
    HEADROOM_TIME(MemFree, address);
    HEADROOM_TIME(MemHostAlloc, &pinned, bytes, CU_MEMHOSTALLOC_PORTABLE);
    HEADROOM_TIME(MemFreeHost, pinned);
  }
}

void StreamsAndEvents(benchmark::State& state) {
  constexpr int kTimes = 100;
  CUstream stream = NewCudaStream();
  CUstream waiter = NewCudaStream();
  while (state.KeepRunning()) {
    CUstreamCaptureStatus status{};
    unsigned long long id = 0;
    CUcontext context = nullptr;
    CUevent event = nullptr;
    HEADROOM_TIME_N(kTimes, StreamIsCapturing, stream, &status);
    HEADROOM_TIME_N(kTimes, StreamGetId, stream, &id);
    HEADROOM_TIME_N(kTimes, StreamGetCtx, stream, &context);
    HEADROOM_TIME(EventCreate, &event, CU_EVENT_DISABLE_TIMING);
    HEADROOM_TIME_N(kTimes, EventRecord, event, stream);
    HEADROOM_TIME_N(kTimes, StreamWaitEvent, waiter, event, 0);
    HEADROOM_TIME(EventSynchronize, event);
    HEADROOM_TIME_N(kTimes, EventQuery, event);
    HEADROOM_TIME(EventDestroy, event);
  }
}

void Contexts(benchmark::State& state) {
  CUcontext context = nullptr;
  Cu().DevicePrimaryCtxRetain(&context, 0);
  while (state.KeepRunning()) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    unsigned long long id = 0;
    size_t bytes = 0;
    HEADROOM_TIME_N(8, CtxPushCurrent, context);
    HEADROOM_TIME_N(8, CtxPopCurrent, &context);
    HEADROOM_TIME_N(100, CtxGetId, context, &id);
    HEADROOM_TIME_N(100, ThreadExchangeStreamCaptureMode, &mode);
    HEADROOM_TIME(MemGetInfo, &bytes, &bytes);
    HEADROOM_TIME(CtxSynchronize);
  }
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const char* machine = headroom::StartMachine();
  if (machine == nullptr) return 1;
  const auto add = [&](const char* name, auto measure, int iterations) {
    return benchmark::RegisterBenchmark(
               absl::StrCat(machine, "/driver-us/", name).c_str(), measure)
        ->Iterations(iterations);
  };
  for (const int mib : {2, 8, 32, 128, 1024}) {
    add("page-MiB", headroom::Page, 200)->Arg(mib);
  }
  for (const int mib : {2, 32, 256}) {
    add("region-MiB", headroom::Region, 20)->Arg(mib);
  }
  add("streams", headroom::StreamsAndEvents, 200);
  add("contexts", headroom::Contexts, 200);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
}
