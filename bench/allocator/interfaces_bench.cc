// Every way into the allocator, on the same calls; then its threads, its miss
// path and its dumps. Each is run at a usual size and at ten times that or
// more.

#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "bench/allocator/machine.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/cub.h"
#include "headroom/device_buffer.h"
#include "headroom/headroom.h"
#include "headroom/memory_resource.h"
#include "headroom/thrust.h"

extern "C" {
void* headroom_torch_malloc(size_t size, int device, void* stream);
void* headroom_cupy_malloc(void* current_stream, size_t size, int device);
void headroom_cupy_free(void* current_stream, void* block, int device);
}

namespace headroom {
namespace {

const char* machine = nullptr;

template <typename Body>
benchmark::internal::Benchmark* Add(const std::string& name, const Body& body) {
  return benchmark::RegisterBenchmark(absl::StrCat(machine, "/", name).c_str(),
                                      body);
}

Allocator& DefaultPool() { return *ValueOrThrow(Allocator::Default()); }

// Like a training step: blocks pile up, and go in reverse order. The argument
// is their number.
template <typename Allocate, typename Free>
void Steps(benchmark::State& state, const Allocate& allocate,
           const Free& free) {
  std::mt19937_64 random(1);
  std::vector<size_t> sizes(state.range(0));
  for (size_t& size : sizes) size = 256 + random() % (4096 << random() % 11);
  std::vector<decltype(allocate(0))> blocks(sizes.size());
  const auto step = [&] {
    for (size_t i = 0; i < sizes.size(); ++i) blocks[i] = allocate(sizes[i]);
    for (size_t i = sizes.size(); i-- > 0;) free(blocks[i]);
  };
  step();
  for ([[maybe_unused]] auto iteration : state) step();
  // Summed over threads, so with two this is the time per call of both
  // together.
  state.counters["per_call"] = {
      2.0 * sizes.size() * state.iterations(),
      benchmark::Counter::kIsRate | benchmark::Counter::kInvert};
}

void RawSteps(benchmark::State& state, Allocator& pool, Stream stream) {
  Steps(
      state, [&](size_t size) { return *pool.AllocateRaw(size, stream); },
      [&](void* block) { pool.Free(block, stream).IgnoreError(); });
}

template <typename Body>
void AddAtTwoSizes(const std::string& name, const Body& body) {
  Add(name, body)->Arg(500)->Arg(5000);
}

template <typename Allocate, typename Free>
void AddInterface(const std::string& name, const Allocate& allocate,
                  const Free& free) {
  AddAtTwoSizes(name,
                [=](benchmark::State& state) { Steps(state, allocate, free); });
}

void AddInterfaces(const std::string& kind, cudaStream_t stream) {
  Allocator* pool = &DefaultPool();
  AddAtTwoSizes(kind + "/c++", [=](benchmark::State& state) {
    RawSteps(state, *pool, stream);
  });
  AddInterface(
      kind + "/Buffer",
      [=](size_t size) { return *pool->Allocate(size, stream); },
      [](Buffer& block) { block.reset(); });
  AddInterface(
      kind + "/DeviceBuffer",
      [=](size_t size) {
        return *DeviceBuffer<char>::Allocate(*pool, size, stream);
      },
      [](DeviceBuffer<char>& block) { block.bytes().reset(); });
  const auto c_free = [=](void* block) { headroom_free(block, 0, 0, stream); };
  AddInterface(
      kind + "/c",
      [=](size_t size) { return headroom_malloc(size, 0, stream); }, c_free);
  AddInterface(
      kind + "/pytorch",
      [=](size_t size) { return headroom_torch_malloc(size, 0, stream); },
      c_free);

  const MemoryResource resource;
  AddInterface(
      kind + "/cccl",
      [=](size_t size) { return resource.allocate(stream, size); },
      [=](void* block) { resource.deallocate(stream, block, 0); });
  const ThrustScratch scratch(stream);
  AddInterface(
      kind + "/thrust", [=](size_t size) { return scratch.allocate(size); },
      [=](char* block) { scratch.deallocate(block, 0); });

  const auto cub = std::make_shared<CachingDeviceAllocator>();
  AddInterface(
      kind + "/cub",
      [=](size_t size) {
        void* block = nullptr;
        cub->DeviceAllocate(&block, size, stream);
        return block;
      },
      [=](void* block) { cub->DeviceFree(block); });
  static cudaStream_t current = nullptr;
  void* get_current = reinterpret_cast<void*>(+[] { return current; });
  AddInterface(
      kind + "/cupy",
      [=](size_t size) {
        current = stream;
        return headroom_cupy_malloc(get_current, size, 0);
      },
      [=](void* block) { headroom_cupy_free(get_current, block, 0); });
  AddInterface(
      kind + "/cudaMallocAsync",
      [=](size_t size) {
        void* block = nullptr;
        cudaMallocAsync(&block, size, stream);
        return block;
      },
      [=](void* block) { cudaFreeAsync(block, stream); });
}

void AddFeatures() {
  AddInterface(
      "synchronous/cudaMalloc",
      [](size_t size) {
        void* block = nullptr;
        cudaMalloc(&block, size);
        return block;
      },
      [](void* block) { cudaFree(block); });
  Allocator* pool = &DefaultPool();
  const Tag tag("activations");
  AddInterface(
      "feature/tag-per-block",
      [=](size_t size) {
        const ScopedTag scope(tag);
        return *pool->AllocateRaw(size);
      },
      [=](void* block) { pool->Free(block).IgnoreError(); });
  // A trace goes to a real file, since anything else is written line by line.
  const std::string trace =
      std::filesystem::temp_directory_path() / absl::StrCat("trace-", getpid());
  for (const Options& options :
       {Options{.record = trace}, Options{.stacks = true}}) {
    AddAtTwoSizes(options.stacks ? "feature/stacks" : "feature/record",
                  [=](benchmark::State& state) {
                    RawSteps(state, *ValueOrThrow(Allocator::Create(options)),
                             Stream::Legacy());
                    std::filesystem::remove(trace);
                  });
  }
}

void AddThreads() {
  for (const bool attach : {true, false}) {
    const std::vector<cudaStream_t> streams = {NewCudaStream(),
                                               NewCudaStream()};
    for (cudaStream_t stream : streams) {
      if (attach) DefaultPool().AttachStream(stream).IgnoreError();
    }
    Add(attach ? "threads/attached" : "threads/unattached",
        [=](benchmark::State& state) {
          RawSteps(state, DefaultPool(), streams[state.thread_index()]);
        })
        ->Arg(500)
        ->ThreadRange(1, 2)
        ->UseRealTime();
  }
}

// A dry pool of this many live blocks, with a free chunk after each.
std::unique_ptr<Allocator> Riddled(int64_t live_blocks) {
  auto pool = ValueOrThrow(
      Allocator::Create({.backend = BackendKind::kDry, .limit = 80 * kGiB}));
  std::vector<Buffer> holes;
  for (int64_t i = 0; i < live_blocks; ++i) {
    ValueOrThrow(pool->AllocateRaw(4096));
    holes.push_back(ValueOrThrow(pool->Allocate(1024)));
  }
  return pool;
}

template <typename Body>
void AddOnRiddledHeap(const std::string& name, const Body& body) {
  Add("dry/" + name,
      [=](benchmark::State& state) {
        const auto pool = Riddled(state.range(0));
        for ([[maybe_unused]] auto iteration : state) body(*pool);
      })
      ->Unit(benchmark::kMicrosecond)
      ->Arg(1000)
      ->Arg(10'000)
      ->Arg(1'000'000);
}

void AddSlowPaths() {
  AddOnRiddledHeap("miss-and-trim", [](Allocator& pool) {
    ValueOrThrow(pool.Allocate(64 * kMiB));
    ValueOrThrow(pool.Trim());
  });
  AddOnRiddledHeap("failure", [](Allocator& pool) {
    benchmark::DoNotOptimize(pool.Allocate(80 * kGiB));
  });
  AddOnRiddledHeap("snapshot", [](Allocator& pool) {
    benchmark::DoNotOptimize(pool.TakeSnapshot());
  });
  AddOnRiddledHeap("dump-json", [](Allocator& pool) {
    benchmark::DoNotOptimize(pool.TakeSnapshot().ToJson());
  });
  AddOnRiddledHeap("dump-text", [](Allocator& pool) {
    benchmark::DoNotOptimize(pool.TakeSnapshot().ToText());
  });
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  headroom::machine = headroom::StartMachine();
  if (headroom::machine == nullptr) return 1;
  cudaStream_t attached = headroom::NewCudaStream();
  headroom::DefaultPool().AttachStream(attached).IgnoreError();
  headroom::AddInterfaces("legacy", cudaStreamLegacy);
  headroom::AddInterfaces("attached", attached);
  headroom::AddInterfaces("unattached", headroom::NewCudaStream());
  headroom::AddFeatures();
  headroom::AddThreads();
  headroom::AddSlowPaths();
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
