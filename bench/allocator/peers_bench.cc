// Headroom beside its peers: peers_bench [BENCHMARK FLAGS] [TRACE...]
//
// Without traces it runs the samples and the generated workloads. Each is run
// cold, warm, and in search of the smallest memory that completes.

#include <benchmark/benchmark.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/allocator/machine.h"
#include "bench/allocator/peer.h"
#include "bench/allocator/player.h"
#include "bench/allocator/workload.h"
#include "headroom/bytes.h"
#include "headroom/out_of_memory.h"

namespace headroom {
namespace {

constexpr uint64_t kStep = 2 * kMiB;
constexpr uint64_t kSeed = 1;

// What a peer can be given at most, leaving the driver some of its own.
uint64_t DeviceBytes() {
  size_t free = 0;
  size_t total = 0;
  cudaMemGetInfo(&free, &total);
  return free / 100 * 98 / kStep * kStep;
}

uint64_t UsualLimit(const Workload& workload) {
  const auto wanted = static_cast<uint64_t>(
      static_cast<double>(workload.peak_bytes) * workload.usual_room);
  return std::min(wanted / kStep * kStep + kStep, DeviceBytes());
}

double Quantile(std::vector<double> values, double fraction) {
  const auto nth =
      values.begin() +
      static_cast<ptrdiff_t>(fraction * static_cast<double>(values.size()));
  std::nth_element(values.begin(), nth, values.end());
  return *nth;
}

double ClockNanoseconds() {
  std::vector<double> times(1000);
  for (double& time : times) {
    const auto start = Player::Clock::now();
    time =
        std::chrono::duration<double, std::nano>(Player::Clock::now() - start)
            .count();
  }
  return Quantile(times, 0.5);
}

void ReportCallByCall(benchmark::State& state, Player& player) {
  const std::optional<DriverCounts> before = player.peer().Counts();
  std::vector<double> times;
  const double stream_microseconds =
      PriceOfStreamCalls([&] { times = player.PassCallByCall(); });
  const std::optional<DriverCounts> after = player.peer().Counts();
  if (!player.fits()) return state.SkipWithError("it does not fit");
  const double clock = ClockNanoseconds();
  state.counters["median_ns"] = std::max(0.0, Quantile(times, 0.5) - clock);
  state.counters["p99.9_ns"] = std::max(0.0, Quantile(times, 0.999) - clock);
  if (!before || !after) return;
  state.counters["driver_calls"] = after->calls - before->calls;
  state.counters["syncs"] = after->synchronizations - before->synchronizations;
  state.counters["priced_ns"] =
      1e3 * (after->microseconds - before->microseconds + stream_microseconds) /
      static_cast<double>(times.size());
}

void TimePasses(benchmark::State& state, const Workload& workload,
                const std::function<std::optional<double>()>& pass) {
  double seconds = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const std::optional<double> time = pass();
    if (!time) return state.SkipWithError("it does not fit");
    state.SetIterationTime(*time);
    seconds += *time;
  }
  state.counters["mean_ns"] =
      1e9 * seconds /
      static_cast<double>(state.iterations() * workload.calls.size());
}

std::optional<double> TimedPass(Player& player) {
  const double seconds = player.Pass();
  return player.fits() ? std::optional(seconds) : std::nullopt;
}

void Cold(benchmark::State& state, const Workload& workload,
          const PeerKind& kind) {
  const uint64_t limit = UsualLimit(workload);
  TimePasses(state, workload, [&] {
    Player player(workload, kind, limit);
    return TimedPass(player);
  });
  if (state.error_occurred()) return;
  Player player(workload, kind, limit);
  ReportCallByCall(state, player);
}

void Warm(benchmark::State& state, const Workload& workload,
          const PeerKind& kind) {
  Player player(workload, kind, UsualLimit(workload));
  for (int pass = 0; pass < 3; ++pass) player.Pass();
  TimePasses(state, workload, [&] { return TimedPass(player); });
  if (!state.error_occurred()) ReportCallByCall(state, player);
}

// Finds a boundary to 0.05%. A peer may also fail with more than that.
void Smallest(benchmark::State& state, const Workload& workload,
              const PeerKind& kind) {
  const auto fits = [&](uint64_t steps) {
    Player player(workload, kind, steps * kStep);
    return TimedPass(player).has_value();
  };
  for ([[maybe_unused]] auto iteration : state) {
    uint64_t low = (workload.peak_bytes - 1) / kStep;
    uint64_t high = low;
    const uint64_t most = std::min(DeviceBytes() / kStep, 8 * low + 64);
    for (uint64_t stride = low / 256 + 1; high == low; stride *= 4) {
      if (low >= most) return state.SkipWithError("it does not fit");
      high = std::min(low + stride, most);
      if (!fits(high)) low = high;
    }
    while (high - low > 1 + low / 2000) {
      const uint64_t middle = (low + high) / 2;
      (fits(middle) ? high : low) = middle;
    }
    state.counters["smallest_MiB"] = static_cast<double>(high * kStep) / kMiB;
    state.counters["waste_%"] =
        100 * (static_cast<double>(high * kStep) / workload.peak_bytes - 1);
  }
}

// A workload is built when its first benchmark runs.
void Register(const std::string& name, const std::function<Workload()>& build) {
  const auto workload = std::make_shared<std::optional<Workload>>();
  const auto add = [&](const char* mode, const PeerKind& kind, auto measure) {
    return benchmark::RegisterBenchmark(
               absl::StrCat(name, "/", mode, "/", kind.name).c_str(),
               [=](benchmark::State& state) {
                 if (!*workload) *workload = build();
                 measure(state, **workload, kind);
               })
        ->Unit(benchmark::kMillisecond);
  };
  for (const PeerKind& kind : AllPeers()) {
    add("warm", kind, Warm)->UseManualTime()->Iterations(10);
  }
  for (const PeerKind& kind : AllPeers()) {
    add("cold", kind, Cold)->UseManualTime()->Iterations(1);
  }
  for (const PeerKind& kind : AllPeers()) {
    add("smallest", kind, Smallest)->Iterations(1);
  }
}

void RegisterTrace(const std::string& prefix,
                   const std::filesystem::path& path) {
  const Workload workload = ValueOrThrow(LoadWorkload(path));
  Register(prefix + path.filename().string(),
           [=] { return Workload(workload); });
}

void RegisterBuiltIn(const std::string& prefix) {
  std::error_code absent;  // As in a bundle, which is given its traces.
  for (const auto& file : std::filesystem::directory_iterator(
           HEADROOM_SOURCE_DIR "/tools/samples", absent)) {
    if (file.path().extension() == ".gz") RegisterTrace(prefix, file.path());
  }
  for (const int streams : {2, 8, 32}) {
    Register(absl::StrCat(prefix, streams, "-streams"),
             [=] { return RandomStreams(streams, kSeed); });
  }
  Register(prefix + "producer-consumer",
           [] { return ProducerAndConsumer(kSeed); });
  for (const uint32_t live : {1000, 1'000'000}) {
    Register(absl::StrCat(prefix, live, "-live"),
             [=] { return ManyLiveBlocks(live, kSeed); });
  }
  Register(prefix + "fragmenting", [] { return Fragmenting(kSeed); });
  Register(prefix + "nearly-full", [] { return NearlyFull(kSeed); });
}

}  // namespace
}  // namespace headroom

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const char* machine = headroom::StartMachine();
  if (machine == nullptr) return 1;
  const std::string prefix = std::string(machine) + "/";
  if (argc == 1) headroom::RegisterBuiltIn(prefix);
  for (int i = 1; i < argc; ++i) headroom::RegisterTrace(prefix, argv[i]);
  benchmark::RunSpecifiedBenchmarks();
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
