// Each benchmark takes turns with the baseline that its target refers to.
// `ratio` is the baseline's best time over its own, so higher is better.

#include <benchmark/benchmark.h>
#include <cblas.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/kernels/read.h"
#include "headroom/allocator.h"
#include "headroom/micro_batcher.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"
#include "kernels/bias_grad.h"
#include "kernels/conv.h"
#include "kernels/convnet.h"
#include "kernels/device.h"
#include "kernels/host/parallel.h"
#include "kernels/shapes.h"
#include "kernels/sum_plan.h"
#include "kernels/tiled_conv.h"
#include "kernels/training.h"

namespace headroom::kernels {
namespace {

using Task = std::function<absl::Status()>;

constexpr double kOfReadBandwidth = 0.85;
constexpr double kOfMatrixProduct = 0.60;
constexpr double kOfUnsplit = 1 / 1.10;

struct Contest {
  bool on_host() const {
    return device.allocator().options().backend == BackendKind::kHost;
  }

  absl::StatusOr<Buffer> Filled(int64_t floats) const {
    HEADROOM_ASSIGN_OR_RETURN(Buffer buffer, device.Allocate(floats));
    // Both halves of this value are ordinary 16-bit numbers too.
    HEADROOM_RETURN_IF_ERROR(
        device.Launch(Fill{{floats}, 0.3F, buffer.as<float>()}));
    return buffer;
  }

  absl::StatusOr<double> Seconds(const Task& task) const {
    HEADROOM_RETURN_IF_ERROR(device.Synchronize());
    const auto start = std::chrono::steady_clock::now();
    HEADROOM_RETURN_IF_ERROR(task());
    HEADROOM_RETURN_IF_ERROR(device.Synchronize());
    return std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                         start)
        .count();
  }

  // `amount` is the work that each side does, in the unit of the counter
  // `rate`.
  absl::Status Race(const Task& ours, const std::vector<Task>& baselines,
                    double target, const char* rate, double amount) const {
    double our_best = std::numeric_limits<double>::infinity();
    double their_best = our_best;
    while (state.KeepRunning()) {
      for (const Task& baseline : baselines) {
        HEADROOM_ASSIGN_OR_RETURN(const double seconds, Seconds(baseline));
        their_best = std::min(their_best, seconds);
      }
      HEADROOM_ASSIGN_OR_RETURN(const double seconds, Seconds(ours));
      our_best = std::min(our_best, seconds);
      state.SetIterationTime(seconds);
    }
    const double ratio = their_best / our_best;
    state.counters[rate] = amount / our_best;
    state.counters["ratio"] = ratio;
    state.SetLabel(absl::StrFormat(
        "%s target %.2f", ratio >= target ? "meets" : "MISSES", target));
    return absl::OkStatus();
  }

  benchmark::State& state;
  Device& device;
};

absl::Status BiasGradAgainstRead(const Contest& contest, ChannelLayout layout,
                                 DataType type) {
  HEADROOM_ASSIGN_OR_RETURN(
      const Buffer dy,
      contest.Filled(CeilDiv(layout.elements() * SizeOf(type), sizeof(float))));
  HEADROOM_ASSIGN_OR_RETURN(const Buffer db, contest.Filled(layout.channels));
  std::vector<Task> reads;
  for (const int streams : {1, 4, 8}) {
    reads.emplace_back([&, streams] {
      if (contest.on_host()) ReadOnHost(dy, streams);
#ifdef HEADROOM_HAS_CUDA
      if (!contest.on_host()) ReadOnGpu(dy);
#endif
      return absl::OkStatus();
    });
  }
  return contest.Race(
      [&] {
        return BiasGrad(contest.device, layout, type, dy.data(),
                        db.as<float>());
      },
      reads, kOfReadBandwidth, "GB/s", dy.size() / 1e9);
}

// The layer of `headroom demo huge-image`, on a square map.
struct WideLayer {
  static absl::StatusOr<WideLayer> Create(const Contest& contest,
                                          int64_t side) {
    WideLayer layer = {contest.device,
                       ConvShape::Same({1, side, side, 256}, 3, 512)};
    const ConvShape& shape = layer.shape;
    HEADROOM_ASSIGN_OR_RETURN(layer.x,
                              contest.Filled(shape.input().elements()));
    HEADROOM_ASSIGN_OR_RETURN(layer.filter,
                              contest.Filled(shape.filter_elements()));
    HEADROOM_ASSIGN_OR_RETURN(layer.y,
                              contest.Filled(shape.output().elements()));
    return layer;
  }

  double gigaflops() const {
    return 2e-9 * shape.output().elements() * shape.patch();
  }
  absl::Status Forward() const {
    return ConvForward(device, shape, x.as<float>(), filter.as<float>(),
                       y.as<float>());
  }
  absl::Status InTiles() const {
    return ConvForwardInTiles(device, shape, x.as<float>(), filter.as<float>(),
                              y.as<float>())
        .status();
  }
  absl::Status BackwardData() const {
    return ConvBackwardData(device, shape, y.as<float>(), filter.as<float>(),
                            x.as<float>());
  }
  absl::Status BackwardFilter() const {
    return ConvBackwardFilter(device, shape, x.as<float>(), y.as<float>(),
                              filter.as<float>());
  }

  Device& device;
  ConvShape shape;
  Buffer x;
  Buffer filter;
  Buffer y;
};

using Pass = absl::Status (WideLayer::*)() const;

// On the host, the baseline is OpenBLAS with its own threads.
absl::Status PlainProduct(const Contest& contest, const MatrixProduct& p) {
  if (!contest.on_host()) return contest.device.Multiply(p);
  openblas_set_num_threads(ThreadCount());
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, p.m, p.n, p.k, 1,
              p.a.data, p.k, p.b.data, p.n, 0, p.c, p.n);
  openblas_set_num_threads(1);
  return absl::OkStatus();
}

absl::Status ConvAgainstProduct(const Contest& contest, int64_t side,
                                Pass pass) {
  HEADROOM_ASSIGN_OR_RETURN(const WideLayer layer,
                            WideLayer::Create(contest, side));
  // The full map's left matrix would be 11 GiB, so it goes in five parts.
  const int64_t parts = side > 1000 ? 5 : 1;
  const int64_t rows = side * side / parts;
  HEADROOM_ASSIGN_OR_RETURN(const Buffer a,
                            contest.Filled(rows * layer.shape.patch()));
  const Task product = [&]() -> absl::Status {
    for (int64_t part = 0; part < parts; ++part) {
      HEADROOM_RETURN_IF_ERROR(
          PlainProduct(contest, {rows,
                                 layer.shape.out_channels,
                                 layer.shape.patch(),
                                 {a.as<float>()},
                                 {layer.filter.as<float>()},
                                 layer.y.as<float>()}));
    }
    return absl::OkStatus();
  };
  return contest.Race([&] { return (layer.*pass)(); }, {product},
                      kOfMatrixProduct, "GFLOP/s", layer.gigaflops());
}

absl::Status TilesAgainstWhole(const Contest& contest, int64_t side) {
  HEADROOM_ASSIGN_OR_RETURN(const WideLayer layer,
                            WideLayer::Create(contest, side));
  return contest.Race([&] { return layer.InTiles(); },
                      {[&] { return layer.Forward(); }}, kOfUnsplit, "GFLOP/s",
                      layer.gigaflops());
}

// The network of `headroom demo big-batch`, in eight pieces.
absl::Status PiecesAgainstWhole(const Contest& contest, int64_t images) {
  constexpr ConvNetShape kNet;
  Device& device = contest.device;
  HEADROOM_ASSIGN_OR_RETURN(ConvNet net, ConvNet::Create(device, kNet, 1));
  HEADROOM_ASSIGN_OR_RETURN(Optimizer optimizer, Optimizer::Create(net));
  HEADROOM_ASSIGN_OR_RETURN(
      const Dataset data,
      Dataset::Upload(device,
                      std::vector<float>(images * kNet.image.elements(), 0.3F),
                      std::vector<int32_t>(images)));
  const auto step = [&](int64_t pieces) {
    MicroBatcher batcher(device.allocator(), {.max_size = images / pieces});
    return AccumulateGradient(batcher, net, data.all(), optimizer).status();
  };
  return contest.Race([&] { return step(8); }, {[&] { return step(1); }},
                      kOfUnsplit, "images/s", images);
}

using Body = std::function<absl::Status(const Contest&)>;

absl::Status RunOn(BackendKind backend, benchmark::State& state,
                   const Body& body) {
  HEADROOM_ASSIGN_OR_RETURN(const auto allocator,
                            Allocator::Create({.backend = backend}));
  HEADROOM_ASSIGN_OR_RETURN(const auto device, Device::Open(*allocator));
  return body({state, *device});
}

void Register(const std::string& name, int rounds, const Body& body) {
  static const bool has_gpu = Allocator::Create().ok();
  for (const BackendKind backend : {BackendKind::kHost, BackendKind::kCuda}) {
    const bool host = backend == BackendKind::kHost;
    if (!host && !has_gpu) continue;
    benchmark::RegisterBenchmark(
        absl::StrCat(host ? "Host/" : "Gpu/", name).c_str(),
        [=](benchmark::State& state) {
          const absl::Status status = RunOn(backend, state, body);
          if (!status.ok()) state.SkipWithError(status.ToString().c_str());
        })
        ->Iterations(host ? rounds : 10)
        ->UseManualTime()
        ->Unit(benchmark::kMillisecond);
  }
}

void RegisterBiasGrad(ImageShape shape, const char* type_name, DataType type) {
  for (const bool nhwc : {true, false}) {
    const ChannelLayout layout =
        nhwc ? ChannelLayout::Nhwc(shape) : ChannelLayout::Nchw(shape);
    Register(absl::StrFormat("BiasGrad/%s/%s/%dx%dx%dx%d",
                             nhwc ? "NHWC" : "NCHW", type_name, shape.batch,
                             shape.height, shape.width, shape.channels),
             20, [=](const Contest& c) {
               return BiasGradAgainstRead(c, layout, type);
             });
  }
}

bool RegisterAll() {
  for (const ImageShape shape : std::vector<ImageShape>{{32, 56, 56, 64},
                                                        {128, 56, 56, 256},
                                                        {1280, 56, 56, 256},
                                                        {37, 1201, 1603, 3},
                                                        {256, 7, 7, 2048},
                                                        {2003, 7, 7, 2048}}) {
    RegisterBiasGrad(shape, "fp32", DataType::kFloat32);
    RegisterBiasGrad(shape, "fp16", DataType::kFloat16);
    RegisterBiasGrad(shape, "bf16", DataType::kBfloat16);
  }
  const auto conv = [](const char* name, int64_t side, int rounds, Pass pass) {
    Register(
        absl::StrCat("Conv/", name, "/", side), rounds,
        [=](const Contest& c) { return ConvAgainstProduct(c, side, pass); });
  };
  conv("Forward", 160, 5, &WideLayer::Forward);
  conv("BackwardData", 160, 5, &WideLayer::BackwardData);
  conv("BackwardFilter", 160, 5, &WideLayer::BackwardFilter);
  conv("InTiles", 355, 3, &WideLayer::InTiles);
  conv("InTiles", 1120, 1, &WideLayer::InTiles);
  for (const int64_t side : {200, 632}) {
    Register(absl::StrCat("Split/Tiles/", side), 3,
             [=](const Contest& c) { return TilesAgainstWhole(c, side); });
  }
  for (const int64_t images : {1024, 10'240}) {
    Register(absl::StrCat("Split/Training/", images), 3,
             [=](const Contest& c) { return PiecesAgainstWhole(c, images); });
  }
  return true;
}

[[maybe_unused]] const bool kRegistered = RegisterAll();

}  // namespace
}  // namespace headroom::kernels
