// Two images of different shapes in one batch.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/bytes.h"
#include "headroom/ragged.h"
#include "headroom/status_macros.h"
#include "headroom/tag.h"
#include "kernels/conv.h"
#include "kernels/device.h"
#include "kernels/ops/images.h"
#include "kernels/ops/pointwise.h"
#include "kernels/reference.h"
#include "kernels/shapes.h"
#include "tools/demo/cases.h"
#include "tools/demo/noise.h"
#include "tools/demo/stage.h"

namespace headroom::demo {
namespace {

using kernels::ConvShape;
using kernels::ImageShape;

// Two 3x3 convolutions with ReLU. Without a mask, the first would spill into
// the padding, and the second would carry that back into the image.
constexpr int kLayers = 2;
constexpr int64_t kChannels = 3;
constexpr int64_t kWindow = 3;
// For each element: a layer's input and output, and its patches.
constexpr uint64_t kBytesPerElement = (2 + kWindow * kWindow) * sizeof(float);

ImageShape ImagesOf(const Shape& shape, int64_t batch = 1) {
  return {batch, shape[0], shape[1], shape[2]};
}

ConvShape LayerOn(ImageShape input) {
  return ConvShape::Same(input, kWindow, kChannels);
}

std::vector<float> PixelsOf(const std::vector<Shape>& items, size_t item) {
  return NoiseVector((item + 1) << 32, ImagesOf(items[item]).elements());
}

// The filter, then the bias.
std::vector<float> ParametersOf(int layer) {
  const int64_t count = LayerOn({1, 1, 1, kChannels}).filter_elements();
  return NoiseVector(layer * (count + kChannels), count + kChannels);
}

reference::Tensor RunAlone(const std::vector<Shape>& items, size_t item) {
  const ConvShape conv = LayerOn(ImagesOf(items[item]));
  reference::Tensor x = reference::Widen(PixelsOf(items, item));
  for (int layer = 0; layer < kLayers; ++layer) {
    const reference::Tensor parameters = reference::Widen(ParametersOf(layer));
    x = reference::Conv(conv, x, parameters.data());
    const double* bias = &parameters[conv.filter_elements()];
    for (size_t i = 0; i < x.size(); ++i) {
      x[i] = std::max(x[i] + bias[i % kChannels], 0.0);
    }
  }
  return x;
}

// A bucket's items as one padded tensor.
class PaddedBatch {
 public:
  PaddedBatch(kernels::Device& device, const std::vector<Shape>& items,
              const Bucket& bucket)
      : device_(device),
        items_(items),
        bucket_(bucket),
        shape_(ImagesOf(bucket.shape, bucket.items.size())) {}

  // Sets the results of its items, without their padding.
  absl::Status Run(std::vector<std::vector<float>>& results) {
    const ScopedTag tag("padded batch");
    HEADROOM_ASSIGN_OR_RETURN(values_, device_.Allocate(shape_.elements()));
    for (int64_t slot = 0; slot < shape_.batch; ++slot) {
      HEADROOM_RETURN_IF_ERROR(Insert(slot));
    }
    for (int layer = 0; layer < kLayers; ++layer) {
      HEADROOM_RETURN_IF_ERROR(Mask());
      HEADROOM_RETURN_IF_ERROR(Apply(layer));
    }
    for (int64_t slot = 0; slot < shape_.batch; ++slot) {
      HEADROOM_ASSIGN_OR_RETURN(results[bucket_.items[slot]], Extract(slot));
    }
    return absl::OkStatus();
  }

 private:
  ImageShape OwnShape(int64_t slot) const {
    return ImagesOf(items_[bucket_.items[slot]]);
  }

  absl::Status Insert(int64_t slot) {
    const ImageShape own = OwnShape(slot);
    HEADROOM_ASSIGN_OR_RETURN(
        const Buffer image,
        device_.Upload(PixelsOf(items_, bucket_.items[slot])));
    return device_.Launch(kernels::CopyRectangle{own.height,
                                                 own.width,
                                                 image.as<float>(),
                                                 own,
                                                 {},
                                                 values_.as<float>(),
                                                 shape_,
                                                 {slot}});
  }

  absl::StatusOr<std::vector<float>> Extract(int64_t slot) {
    const ImageShape own = OwnShape(slot);
    HEADROOM_ASSIGN_OR_RETURN(const Buffer image,
                              device_.Allocate(own.elements()));
    HEADROOM_RETURN_IF_ERROR(
        device_.Launch(kernels::CopyRectangle{own.height,
                                              own.width,
                                              values_.as<float>(),
                                              shape_,
                                              {slot},
                                              image.as<float>(),
                                              own}));
    return device_.Download(image);
  }

  absl::Status Mask() {
    for (int64_t slot = 0; slot < shape_.batch; ++slot) {
      const ImageShape own = OwnShape(slot);
      HEADROOM_RETURN_IF_ERROR(device_.Launch(kernels::MaskPadding{
          shape_, values_.as<float>(), slot, own.height, own.width}));
    }
    return absl::OkStatus();
  }

  absl::Status Apply(int layer) {
    const ConvShape conv = LayerOn(shape_);
    HEADROOM_ASSIGN_OR_RETURN(const Buffer parameters,
                              device_.Upload(ParametersOf(layer)));
    HEADROOM_ASSIGN_OR_RETURN(Buffer y, device_.Allocate(shape_.elements()));
    HEADROOM_RETURN_IF_ERROR(ConvForward(device_, conv, values_.as<float>(),
                                         parameters.as<float>(),
                                         y.as<float>()));
    values_ = std::move(y);
    return device_.Launch(kernels::AddBias{
        shape_, parameters.as<float>() + conv.filter_elements(),
        values_.as<float>(), /*relu=*/true});
  }

  kernels::Device& device_;
  const std::vector<Shape>& items_;
  const Bucket& bucket_;
  const ImageShape shape_;
  Buffer values_;
};

// Runs the items in buckets, and compares each with running it alone.
absl::Status RunBuckets(Stage& stage, const std::vector<Shape>& items,
                        uint64_t budget) {
  HEADROOM_ASSIGN_OR_RETURN(
      const std::vector<Bucket> buckets,
      PlanBuckets(items, {.bytes_per_element = kBytesPerElement,
                          .budget_bytes = budget,
                          .max_padding = 1}));
  std::vector<std::vector<float>> results(items.size());
  for (const Bucket& bucket : buckets) {
    HEADROOM_RETURN_IF_ERROR(
        PaddedBatch(stage.device(), items, bucket).Run(results));
    stage.Say("done", "%d image(s) as %s, with any padding masked",
              bucket.items.size(), FormatShape(bucket.shape));
  }
  stage.SetPieces(buckets.size());
  double error = 0;
  for (size_t item = 0; item < items.size(); ++item) {
    error = std::max(
        error, reference::RelativeError(results[item], RunAlone(items, item)));
  }
  stage.Compare("each image against itself alone in float64", error);
  return absl::OkStatus();
}

// Pads the items to one shape, or else buckets them within the memory there is.
absl::Status PadOrBucket(Stage& stage, const std::vector<Shape>& items) {
  const Outcome padded = Attempt(stage.allocator(), [&] {
    return RunBuckets(stage, items, BucketOptions().budget_bytes);
  });
  if (!padded.out_of_memory) return padded.status;
  if (padded.failure) stage.SayFailed("one padded batch", *padded.failure);
  HEADROOM_ASSIGN_OR_RETURN(const uint64_t room,
                            stage.allocator().AvailableBytes());
  stage.SetRecovered(true);
  return RunBuckets(stage, items, room);
}

absl::Status Run(Stage& stage) {
  // The real shapes are quick enough for both sizes.
  const std::vector<Shape> items = {{585, 1024, kChannels},
                                    {600, 799, kChannels}};
  const absl::Status strict = CommonShape(items).status();
  stage.Say("strict", "%s", strict.message());
  stage.Expect("that error is INVALID_ARGUMENT, and names both shapes",
               absl::IsInvalidArgument(strict) &&
                   std::ranges::all_of(items, [&](const Shape& shape) {
                     return absl::StrContains(strict.message(),
                                              FormatShape(shape));
                   }));
  HEADROOM_RETURN_IF_ERROR(PadOrBucket(stage, items));

  // Room for the larger image, but not for both.
  Allocator& allocator = stage.allocator();
  const uint64_t tight = allocator.GetStatistics().in_use_bytes +
                         ImagesOf(items[0]).elements() * kBytesPerElement +
                         12 * kMiB;
  if (tight >= allocator.GetStatistics().limit_bytes) return absl::OkStatus();
  HEADROOM_RETURN_IF_ERROR(stage.CutLimit(tight));
  return PadOrBucket(stage, items);
}

}  // namespace

constexpr Case kRaggedBatch = {
    .name = "ragged-batch",
    .original = "could not batch a [585,1024,3] with a [600,799,3]",
    .small_limit = 128 * kMiB,
    .full_limit = 128 * kMiB,
    .run = Run};

}  // namespace headroom::demo
