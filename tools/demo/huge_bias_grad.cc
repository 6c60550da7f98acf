// A reduction over more elements than a 32-bit index can count.

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/micro_batcher.h"
#include "headroom/ragged.h"
#include "headroom/slices.h"
#include "headroom/status_macros.h"
#include "headroom/tag.h"
#include "kernels/bias_grad.h"
#include "kernels/device.h"
#include "kernels/half.h"
#include "kernels/host/parallel.h"
#include "kernels/reference.h"
#include "kernels/shapes.h"
#include "kernels/sum_plan.h"
#include "tools/demo/cases.h"
#include "tools/demo/noise.h"
#include "tools/demo/stage.h"

namespace headroom::demo {
namespace {

using kernels::Float16;
using reference::Tensor;

constexpr int64_t kChannels = 64;
// Elements are whole numbers of this, so integers can sum them exactly.
constexpr float kUnit = 0x1p-8F;
constexpr int kLargestUnits = 255 + kChannels;

// Each channel has a mean of its own.
constexpr int UnitsAt(uint64_t index) {
  return NoiseByte(index) + index % kChannels;
}

Tensor ExactSums(int64_t pixels) {
  Tensor sums(kChannels);
  std::mutex mutex;
  kernels::ParallelFor(pixels, 1 << 14, [&](int64_t begin, int64_t end) {
    std::array<int64_t, kChannels> units = {};
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      for (int c = 0; c < kChannels; ++c) {
        units[c] += UnitsAt(pixel * kChannels + c);
      }
    }
    const std::scoped_lock lock(mutex);
    for (int c = 0; c < kChannels; ++c) sums[c] += units[c] * double{kUnit};
  });
  return sums;
}

absl::StatusOr<Buffer> GenerateGradient(kernels::Device& device,
                                        const Piece& pixels) {
  std::array<Float16, kLargestUnits> halves;
  for (size_t i = 0; i < halves.size(); ++i) {
    halves[i] = Float16(i * kUnit);
  }
  const ScopedTag tag("gradient");
  HEADROOM_ASSIGN_OR_RETURN(Buffer dy,
                            device.Allocate<Float16>(pixels.size * kChannels));
  HEADROOM_RETURN_IF_ERROR(Generate<Float16>(device, dy, [&](int64_t i) {
    return halves[UnitsAt(pixels.offset * kChannels + i)];
  }));
  return dy;
}

template <typename Values>
void AddTo(Tensor& total, const Values& part) {
  for (size_t c = 0; c < total.size(); ++c) total[c] += part[c];
}

absl::Status AddBiasGrad(kernels::Device& device, const Buffer& dy,
                         Interval pixels, Tensor& total) {
  HEADROOM_ASSIGN_OR_RETURN(const Buffer db, device.Allocate(kChannels));
  HEADROOM_RETURN_IF_ERROR(
      BiasGrad(device, {pixels.size, kChannels}, kernels::DataType::kFloat16,
               dy.as<Float16>() + pixels.begin * kChannels, db.as<float>()));
  HEADROOM_ASSIGN_OR_RETURN(const std::vector<float> sums, device.Download(db));
  AddTo(total, sums);
  return absl::OkStatus();
}

// The same pixels, summed both ways.
struct Sums {
  Tensor sliced = Tensor(kChannels);
  Tensor whole = Tensor(kChannels);
  int64_t slices = 0;
};

absl::StatusOr<Sums> SumPiece(kernels::Device& device, const Piece& piece,
                              SliceRequest request) {
  HEADROOM_ASSIGN_OR_RETURN(const Buffer dy, GenerateGradient(device, piece));
  request.rows = piece.size;
  HEADROOM_ASSIGN_OR_RETURN(const auto slices, PlanSlices(request));
  Sums sums = {.slices = static_cast<int64_t>(slices.size())};
  for (const Interval slice : slices) {
    HEADROOM_RETURN_IF_ERROR(AddBiasGrad(device, dy, slice, sums.sliced));
  }
  HEADROOM_RETURN_IF_ERROR(
      AddBiasGrad(device, dy, {0, piece.size}, sums.whole));
  return sums;
}

absl::Status Run(Stage& stage) {
  const int64_t side = stage.full() ? 1024 : 128;
  const kernels::ImageShape shape = {35, side, side, kChannels};
  SliceRequest request = {.elements_per_row = kChannels,
                          .bytes_per_element = sizeof(Float16)};
  if (!stage.full()) request.max_elements >>= 8;
  stage.Say("problem", "an fp16 %s has %d elements; an index may reach %d",
            FormatShape({shape.batch, side, side, kChannels}), shape.elements(),
            request.max_elements);

  stage.Begin("summing");
  Sums total;
  const auto compute = [&](const Piece& piece) {
    return SumPiece(stage.device(), piece, request);
  };
  const auto commit = [&](const Piece& piece, const Sums& sums) {
    AddTo(total.sliced, sums.sliced);
    AddTo(total.whole, sums.whole);
    total.slices += sums.slices;
    stage.AdvanceByPiece()(piece);
  };
  HEADROOM_ASSIGN_OR_RETURN(
      const BatchReport report,
      MicroBatcher(stage.allocator()).Run(shape.pixels(), compute, commit));
  stage.SayBatch(absl::StrCat("bias-grad of ", shape.pixels(), " pixels"),
                 report);
  stage.SetPieces(total.slices);
  stage.SetRecovered(total.slices > 1);

  stage.Begin("running the reference");
  const Tensor exact = ExactSums(shape.pixels());
  constexpr double kTolerance = 1e-6;
  stage.Compare(absl::StrCat("in ", total.slices,
                             " slices within that index, against exact sums"),
                reference::RelativeError(total.sliced, exact), kTolerance);
  const bool past_int32 = report.largest_piece * kChannels > INT32_MAX;
  stage.Compare(past_int32
                    ? "unsliced, with indices past 2^31, against exact sums"
                    : "unsliced, with no index past 2^31, against exact sums",
                reference::RelativeError(total.whole, exact), kTolerance);
  return absl::OkStatus();
}

}  // namespace

constexpr Case kHugeBiasGrad = {
    .name = "huge-bias-grad",
    .original = "refused a tensor of more than 2^31 elements",
    .small_limit = 48 * kMiB,
    .full_limit = 8 * kGiB,
    .run = Run};

}  // namespace headroom::demo
