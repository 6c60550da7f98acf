// What recovery itself costs, around work that does nothing but allocate.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "headroom/allocator.h"
#include "headroom/batch_search.h"
#include "headroom/bytes.h"
#include "headroom/micro_batcher.h"
#include "headroom/options.h"
#include "headroom/ragged.h"
#include "headroom/tiles.h"
#include "tests/recovery/sequences.h"

namespace headroom {
namespace {

// A pool with other live blocks, as many as the benchmark's first argument.
class BusyPool {
 public:
  explicit BusyPool(const benchmark::State& state)
      : allocator_(
            Allocator::Create({.backend = BackendKind::kDry, .limit = 2 * kGiB})
                .value()),
        others_(state.range(0)) {
    for (Buffer& block : others_) block = allocator_->Allocate(kKiB).value();
  }

  Allocator& allocator() const { return *allocator_; }

  absl::Status Step(int64_t items) const {
    return allocator_->Allocate(items * kMiB).status();
  }

  BatchReport Run(MicroBatcher& batcher, int64_t items) const {
    return batcher
        .Run(
            items, [&](const Piece& piece) { return Step(piece.size); },
            [](const Piece&) {})
        .value();
  }

 private:
  std::unique_ptr<Allocator> allocator_;
  std::vector<Buffer> others_;
};

// The second argument is the items: 1,000 fit whole.
void SteadyBatch(benchmark::State& state) {
  const BusyPool pool(state);
  MicroBatcher batcher(pool.allocator());
  while (state.KeepRunning()) pool.Run(batcher, state.range(1));
  state.counters["pieces"] = pool.Run(batcher, state.range(1)).pieces;
}
BENCHMARK(SteadyBatch)->ArgsProduct({{1000, 10'000}, {1000, 10'000, 100'000}});

void FailAndRecover(benchmark::State& state) {
  const BusyPool pool(state);
  while (state.KeepRunning()) {
    MicroBatcher batcher(pool.allocator());
    pool.Run(batcher, 3000);
  }
}
BENCHMARK(FailAndRecover)->Arg(1000)->Arg(10'000)->Arg(100'000);

// A pool whose live total changes with every batch.
void ChangingBatch(benchmark::State& state) {
  const BusyPool pool(state);
  MicroBatcher batcher(pool.allocator());
  Buffer kept;
  while (state.KeepRunning()) {
    kept = pool.allocator().Allocate(kept.size() == kKiB ? kMiB : kKiB).value();
    pool.Run(batcher, 500);
  }
}
BENCHMARK(ChangingBatch)->Arg(1000)->Arg(1'000'000);

// 300 steps of each workload. The targets, with a cost, are at most 1.15
// times the fewest pieces and 10 failures.
void VaryingLengths(benchmark::State& state) {
  constexpr uint32_t kWorkloads = 48;
  const auto layout = static_cast<Layout>(state.range(0));
  const bool with_cost = state.range(1) != 0;
  double worst_ratio = 0;
  double mean_ratio = 0;
  double mean_failures = 0;
  int64_t most_failures = 0;
  while (state.KeepRunning()) {
    for (uint32_t seed = 0; seed < kWorkloads; ++seed) {
      const auto allocator =
          Allocator::Create({.backend = BackendKind::kDry,
                             .limit = (seed % 5 == 0 ? 256 : 8192) * kMiB})
              .value();
      MicroBatcher batcher(*allocator);
      Sequences job(*allocator, {.layout = layout,
                                 .items = 16 << seed % 5,
                                 .sigma = 0.4 + 0.3 * (seed % 3),
                                 .fixed = 0.2 * (seed / 3 % 4),
                                 .load = 0.5 * (1 << seed / 12),
                                 .layers = static_cast<int>(1 + seed % 7 * 4),
                                 .seed = 100 + seed});
      for (int step = 0; step < 300; ++step) {
        if (!job.Step(batcher, with_cost ? job.TrueCost() : nullptr).ok()) {
          return state.SkipWithError("a batch failed");
        }
      }
      worst_ratio = std::max(worst_ratio, 1.0 * job.pieces / job.fewest);
      mean_ratio += 1.0 * job.pieces / job.fewest / kWorkloads;
      mean_failures += 1.0 * job.failures / kWorkloads;
      most_failures = std::max(most_failures, job.failures);
    }
  }
  state.counters["worst_pieces_over_fewest"] = worst_ratio;
  state.counters["mean_pieces_over_fewest"] = mean_ratio;
  state.counters["most_failures"] = most_failures;
  state.counters["mean_failures"] = mean_failures;
}
BENCHMARK(VaryingLengths)
    ->ArgNames({"layout", "cost"})
    ->ArgsProduct({{0, 1, 2}, {1, 0}})
    ->Iterations(1);

void Search(benchmark::State& state) {
  const BusyPool pool(state);
  const auto search = [&] {
    return FindBatchSize(pool.allocator(),
                         [&](int64_t size) { return pool.Step(size); })
        .value();
  };
  while (state.KeepRunning()) search();
  state.counters["trials"] = search().trials.size();
}
BENCHMARK(Search)->Arg(1000)->Arg(10'000);

void Tiles(benchmark::State& state) {
  const Axis axis = {.input = state.range(0), .window = 3};
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(
        PlanTiles({axis, axis, kKiB, 11 * kKiB, 256 * kMiB}).value());
  }
}
BENCHMARK(Tiles)->Arg(1120)->Arg(11'200)->Arg(112'000);

void Buckets(benchmark::State& state) {
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed)
  std::uniform_int_distribution<int64_t> side(200, 1400);
  std::vector<Shape> items(state.range(0));
  for (Shape& item : items) item = {side(random), side(random), 3};
  while (state.KeepRunning()) {
    benchmark::DoNotOptimize(PlanBuckets(items, {4, 256 * kMiB}).value());
  }
  state.SetItemsProcessed(state.iterations() * items.size());
}
BENCHMARK(Buckets)->Arg(1000)->Arg(100'000)->Arg(1'000'000);

}  // namespace
}  // namespace headroom
