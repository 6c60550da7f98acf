#include "tests/emulator/grid.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstdint>
#include <functional>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/fake_cuda.h"

constinit thread_local uint3 threadIdx{}, blockIdx{}, blockDim{}, gridDim{};

namespace emulator {
namespace {

using boost::context::fiber;
using fake_cuda::Require;

constexpr int kMostThreads = 1024;

int64_t Count(dim3 size) { return int64_t{size.x} * size.y * size.z; }

uint3 IndexOf(int64_t rank, dim3 size) {
  return {static_cast<unsigned>(rank % size.x),
          static_cast<unsigned>(rank / size.x % size.y),
          static_cast<unsigned>(rank / size.x / size.y)};
}

std::vector<int> Shuffled(int64_t count, std::minstd_rand& random) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::shuffle(ranks, random);
  return ranks;
}

// Runs blocks one at a time. Its fibers serve one kernel after another.
class Multiprocessor {
 public:
  enum class Stop { kReady, kWarpBarrier, kBlockBarrier, kEnded };

  static Multiprocessor& OfThisThread() {
    // Never destroyed, since its fibers never end.
    static thread_local auto* const mine = new Multiprocessor;
    return *mine;
  }

  void Load(const std::function<void()>& kernel, dim3 size) {
    kernel_ = &kernel;
    order_ = Shuffled(Count(size), random_);
    while (threads_.size() < order_.size()) {
      threads_.emplace_back().paused = fiber([this](fiber&& from) -> fiber {
        scheduler_ = std::move(from);
        while (true) {
          (*kernel_)();
          Pause(Stop::kEnded);
        }
      });
    }
    for (const int rank : order_) threads_[rank].index = IndexOf(rank, size);
  }

  void RunBlock() {
    for (const int rank : order_) threads_[rank].stop = Stop::kReady;
    do {
      std::ranges::rotate(order_, order_.begin() + random_() % order_.size());
      for (const int rank : order_) Resume(rank);
    } while (OpenWarpBarriers() || Open(Stop::kBlockBarrier, 0, order_.size()));
    Require(std::ranges::all_of(
                order_,
                [&](int rank) { return threads_[rank].stop == Stop::kEnded; }),
            "a block's threads wait at different barriers");
  }

  void Pause(Stop why) {
    threads_[Rank()].stop = why;
    scheduler_ = std::move(scheduler_).resume();
  }

 private:
  struct Thread {
    fiber paused;
    uint3 index{};
    Stop stop = Stop::kEnded;
  };

  void Resume(int rank) {
    Thread& thread = threads_[rank];
    if (thread.stop != Stop::kReady) return;
    threadIdx = thread.index;
    thread.paused = std::move(thread.paused).resume();
  }

  // Lets the threads in [begin, end) go on, if all that are left have arrived.
  bool Open(Stop barrier, size_t begin, size_t end) {
    bool any = false;
    for (size_t rank = begin; rank < end; ++rank) {
      if (threads_[rank].stop == Stop::kEnded) continue;
      if (threads_[rank].stop != barrier) return false;
      any = true;
    }
    for (size_t rank = begin; any && rank < end; ++rank) {
      if (threads_[rank].stop == barrier) threads_[rank].stop = Stop::kReady;
    }
    return any;
  }

  bool OpenWarpBarriers() {
    bool any = false;
    for (size_t first = 0; first < order_.size(); first += kWarp) {
      any |= Open(Stop::kWarpBarrier, first,
                  std::min(first + kWarp, order_.size()));
    }
    return any;
  }

  const std::function<void()>* kernel_ = nullptr;
  std::vector<Thread> threads_;
  std::vector<int> order_;
  fiber scheduler_;
  std::minstd_rand random_;
};

void RunGrid(dim3 grid, dim3 block, const std::function<void()>& thread) {
  static std::minstd_rand random;
  const std::vector<int> blocks = Shuffled(Count(grid), random);
#pragma omp parallel if (blocks.size() > 8)
  {
    Multiprocessor& multiprocessor = Multiprocessor::OfThisThread();
    multiprocessor.Load(thread, block);
    blockDim = block;
    gridDim = grid;
#pragma omp for schedule(dynamic, 4)
    for (const int rank : blocks) {
      blockIdx = IndexOf(rank, grid);
      multiprocessor.RunBlock();
    }
  }
}

}  // namespace

void Launch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  Require(Count(block) > 0 && Count(block) <= kMostThreads && Count(grid) > 0 &&
              grid.x <= INT32_MAX && std::max(grid.y, grid.z) <= UINT16_MAX,
          "a launch has an impossible shape");
  cudaFree(nullptr);  // Gives the thread a context, as any runtime call does.
  fake_cuda::Launch(config.stream, [=, thread = std::move(thread)] {
    RunGrid(grid, block, thread);
  });
}

void AwaitBlock() {
  Multiprocessor::OfThisThread().Pause(Multiprocessor::Stop::kBlockBarrier);
}

void AwaitWarp() {
  Multiprocessor::OfThisThread().Pause(Multiprocessor::Stop::kWarpBarrier);
}

}  // namespace emulator
