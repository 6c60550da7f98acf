// One image, so the batch cannot shrink: a layer is finished in tiles.

#include <cblas.h>

#include <cstdint>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/bytes.h"
#include "headroom/options.h"
#include "headroom/slices.h"
#include "headroom/status_macros.h"
#include "headroom/tag.h"
#include "headroom/tiles.h"
#include "kernels/conv.h"
#include "kernels/device.h"
#include "kernels/host/parallel.h"
#include "kernels/reference.h"
#include "kernels/shapes.h"
#include "kernels/tiled_conv.h"
#include "tools/demo/cases.h"
#include "tools/demo/noise.h"
#include "tools/demo/stage.h"

namespace headroom::demo {
namespace {

using kernels::ConvShape;
using kernels::Pixel;

constexpr int64_t kWindow = 3;

struct Tensors {
  Buffer x;
  Buffer filter;
  Buffer y;
};

// The filter's noise follows the input's.
std::vector<float> FilterOf(const ConvShape& shape) {
  return NoiseVector(shape.input().elements(), shape.filter_elements());
}

absl::StatusOr<Tensors> Prepare(kernels::Device& device,
                                const ConvShape& shape) {
  const ScopedTag tag("input and output");
  Tensors tensors;
  HEADROOM_ASSIGN_OR_RETURN(tensors.x,
                            device.Allocate(shape.input().elements()));
  HEADROOM_ASSIGN_OR_RETURN(tensors.y,
                            device.Allocate(shape.output().elements()));
  HEADROOM_ASSIGN_OR_RETURN(tensors.filter, device.Upload(FilterOf(shape)));
  HEADROOM_RETURN_IF_ERROR(Generate<float>(
      device, tensors.x, [](int64_t index) { return Noise(index); }));
  return tensors;
}

absl::Status TensorsDoNotFit(const Allocator& allocator,
                             const ConvShape& shape) {
  const auto bytes = [](int64_t elements) {
    return FormatBytes(elements * sizeof(float));
  };
  const bool on_gpu = allocator.options().backend == BackendKind::kCuda;
  return absl::ResourceExhaustedError(absl::StrCat(
      "the input (", bytes(shape.input().elements()), "), output (",
      bytes(shape.output().elements()), ") and filter (",
      bytes(shape.filter_elements()), ") alone do not fit in ",
      FormatBytes(allocator.AvailableBytes().value_or(0)),
      ", so tiles cannot help. ",
      on_gpu ? "To use the host's memory, run again with --backend host and "
               "no --limit."
             : "Raise --limit."));
}

// Of each tile: its corners, a pixel on each edge and one anywhere. So both
// sides of every seam, and every border, are among them.
std::vector<Pixel> Samples(const std::vector<Tile>& tiles) {
  std::mt19937 random(4);  // NOLINT(*-random-generator-seed): runs must repeat.
  const auto picks = [&](Interval side) {
    std::uniform_int_distribution<int64_t> any(side.begin, side.end() - 1);
    return std::vector{side.begin, any(random), side.end() - 1};
  };
  std::vector<Pixel> samples;
  for (const Tile& tile : tiles) {
    for (const int64_t row : picks(tile.rows.output)) {
      for (const int64_t column : picks(tile.columns.output)) {
        samples.push_back({0, row, column});
      }
    }
  }
  return samples;
}

std::vector<Pixel> EveryPixel(int64_t side) {
  std::vector<Pixel> pixels;
  pixels.reserve(side * side);
  for (int64_t i = 0; i < side * side; ++i) {
    pixels.push_back({0, i / side, i % side});
  }
  return pixels;
}

// The inputs around a pixel, made again from their indices.
reference::Tensor Neighbourhood(const kernels::ImageShape& input, Pixel at) {
  reference::Tensor patch;
  for (int64_t row = at.row - 1; row <= at.row + 1; ++row) {
    for (int64_t column = at.column - 1; column <= at.column + 1; ++column) {
      const bool inside =
          row >= 0 && row < input.height && column >= 0 && column < input.width;
      for (int64_t c = 0; c < input.channels; ++c) {
        patch.push_back(
            inside ? Noise((row * input.width + column) * input.channels + c)
                   : 0);
      }
    }
  }
  return patch;
}

// Each output is a pixel's neighbourhood times a column of the filter.
reference::Tensor Expected(const ConvShape& shape,
                           std::span<const Pixel> pixels) {
  constexpr int64_t kPixelsAtOnce = 256;
  const int64_t channels = shape.out_channels;
  const reference::Tensor filter = reference::Widen(FilterOf(shape));
  reference::Tensor expected(pixels.size() * channels);
  kernels::ParallelFor(
      pixels.size(), kPixelsAtOnce, [&](int64_t begin, int64_t end) {
        reference::Tensor patches;
        for (const Pixel at : pixels.subspan(begin, end - begin)) {
          const reference::Tensor patch = Neighbourhood(shape.input(), at);
          patches.insert(patches.end(), patch.begin(), patch.end());
        }
        cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, end - begin,
                    channels, shape.patch(), 1, patches.data(), shape.patch(),
                    filter.data(), channels, 0, &expected[begin * channels],
                    channels);
      });
  return expected;
}

absl::Status CheckPixels(Stage& stage, const ConvShape& shape, const Buffer& y,
                         const std::vector<Pixel>& pixels, const char* which) {
  stage.Begin("running the reference");
  const int64_t channels = shape.out_channels;
  std::vector<float> actual(pixels.size() * channels);
  float* next = actual.data();
  for (const Pixel at : pixels) {
    HEADROOM_RETURN_IF_ERROR(stage.device().Copy(
        y.as<float>() + shape.output().OffsetOf(at),
        std::exchange(next, next + channels), channels * sizeof(float)));
  }
  stage.Compare(
      absl::StrCat(pixels.size(), " pixels, ", which, ", against float64"),
      reference::RelativeError(actual, Expected(shape, pixels)));
  return absl::OkStatus();
}

absl::Status Run(Stage& stage) {
  kernels::Device& device = stage.device();
  const int64_t side = stage.full() ? 1120 : 160;
  const ConvShape shape = ConvShape::Same({1, side, side, 256}, kWindow, 512);
  stage.Say("problem", "a 3x3 conv from 256 to 512 channels on a %dx%d map",
            side, side);
  const absl::StatusOr<Tensors> tensors = Prepare(device, shape);
  if (absl::IsResourceExhausted(tensors.status())) {
    return TensorsDoNotFit(stage.allocator(), shape);
  }
  HEADROOM_RETURN_IF_ERROR(tensors.status());
  const auto* x = tensors->x.as<float>();
  const auto* filter = tensors->filter.as<float>();
  auto* y = tensors->y.as<float>();

  stage.Begin("convolving");
  const Outcome whole = Attempt(stage.allocator(), [&] {
    return ConvForward(device, shape, x, filter, y);
  });
  std::vector<Tile> tiles = {
      {SideFor(shape.rows, {0, side}), SideFor(shape.columns, {0, side})}};
  if (whole.out_of_memory) {
    if (whole.failure) stage.SayFailed("the whole image", *whole.failure);
    HEADROOM_ASSIGN_OR_RETURN(
        tiles, ConvForwardInTiles(
                   device, shape, x, filter, y,
                   {.progress = [&](double done) { stage.Advance(done); }}));
  } else {
    HEADROOM_RETURN_IF_ERROR(whole.status);
  }
  stage.Say("done", "in %d tile(s) of up to %dx%d, each read with its halo",
            tiles.size(), tiles[0].rows.output.size,
            tiles[0].columns.output.size);
  stage.SetPieces(tiles.size());
  stage.SetRecovered(tiles.size() > 1);
  return stage.full() ? CheckPixels(stage, shape, tensors->y, Samples(tiles),
                                    "on every seam and border")
                      : CheckPixels(stage, shape, tensors->y, EveryPixel(side),
                                    "which is all of them");
}

}  // namespace

constexpr Case kHugeImage = {
    .name = "huge-image",
    .original = "one 3200x4480 image ran an 8 GiB device out of memory",
    .small_limit = 128 * kMiB,
    .full_limit = 8 * kGiB,
    .run = Run};

}  // namespace headroom::demo
