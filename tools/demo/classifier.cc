#include "tools/demo/classifier.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/micro_batcher.h"
#include "headroom/status_macros.h"
#include "kernels/convnet.h"
#include "kernels/reference.h"
#include "kernels/training.h"
#include "tools/demo/noise.h"
#include "tools/demo/stage.h"

namespace headroom::demo {
namespace {

constexpr kernels::ConvNetShape kNet;
constexpr int32_t kOriginals = 23;
constexpr float kRate = 0.002F;
// A unit within rounding of zero, or of a tie in a pool, can fall either way in
// fp32, and takes its share of the gradient with it.
constexpr double kGradientTolerance = 5e-3;

int32_t LabelOf(int32_t original) { return original % kNet.classes; }

// Noise over stripes, whose spacing gives the class away.
std::vector<float> PixelsOf(int32_t original) {
  const int64_t count = kNet.image.elements();
  std::vector<float> pixels = NoiseVector(original * count, count);
  for (int64_t i = 0; i < count; ++i) {
    const bool stripe = i % kNet.image.width % (LabelOf(original) + 2) == 0;
    pixels[i] = pixels[i] / 4 + (stripe ? 0.5F : 0);
  }
  return pixels;
}

// No ReLU or pool comes after it, so rounding moves its gradient only a little.
template <typename T>
std::span<const T> LastFilter(const kernels::ConvNet& net,
                              const std::vector<T>& parameters) {
  const kernels::Layer& last = net.layers().back();
  return std::span(parameters)
      .subspan(last.filter, last.conv.filter_elements());
}

double LargestMagnitude(std::span<const double> values) {
  const auto [least, most] = std::ranges::minmax(values);
  return std::max(-least, most);
}

// Each tensor is held to its own scale.
double GradientError(const kernels::ConvNet& net, std::span<const float> actual,
                     std::span<const double> expected) {
  double worst = 0;
  for (const kernels::Layer& layer : net.layers()) {
    for (const auto& [offset, count] :
         {std::pair(layer.filter, layer.conv.filter_elements()),
          std::pair(layer.bias, layer.conv.out_channels)}) {
      worst = std::max(
          worst, reference::RelativeError(actual.subspan(offset, count),
                                          expected.subspan(offset, count)));
    }
  }
  return worst;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Classifier>> Classifier::Create(Stage& stage,
                                                               int64_t images) {
  std::vector<int32_t> originals;
  std::vector<int32_t> labels;
  std::vector<float> pixels;
  for (int64_t image = 0; image < images; ++image) {
    const int32_t original =
        originals.emplace_back(NoiseByte(image) % kOriginals);
    labels.push_back(LabelOf(original));
    const std::vector<float> own = PixelsOf(original);
    pixels.insert(pixels.end(), own.begin(), own.end());
  }
  HEADROOM_ASSIGN_OR_RETURN(
      auto dataset, kernels::Dataset::Upload(stage.device(), pixels, labels));
  HEADROOM_ASSIGN_OR_RETURN(
      auto net, kernels::ConvNet::Create(stage.device(), kNet, /*seed=*/1));
  auto classifier = absl::WrapUnique(new Classifier(
      stage, std::move(originals), std::move(dataset), std::move(net)));
  HEADROOM_RETURN_IF_ERROR(classifier->optimizer_.status());
  return classifier;
}

Classifier::Classifier(Stage& stage, std::vector<int32_t> originals,
                       kernels::Dataset dataset, kernels::ConvNet net)
    : stage_(stage),
      originals_(std::move(originals)),
      dataset_(std::move(dataset)),
      net_(std::move(net)),
      optimizer_(kernels::Optimizer::Create(net_)) {}

absl::Status Classifier::WarmUp() {
  constexpr int64_t kSteps = 5;
  constexpr int64_t kBatch = 50;
  MicroBatcher batcher(stage_.allocator());
  std::vector<double> losses;
  for (int64_t step = 0; step < kSteps; ++step) {
    stage_.Begin("warming up");
    HEADROOM_RETURN_IF_ERROR(
        AccumulateGradient(batcher, net_,
                           dataset_.all().Slice(step * kBatch, kBatch),
                           *optimizer_, stage_.AdvanceByPiece())
            .status());
    HEADROOM_RETURN_IF_ERROR(optimizer_->Step(kRate));
    losses.push_back(optimizer_->total().loss);
  }
  stage_.Say("done", "%d training steps of %d images, loss %.3f to %.3f",
             kSteps, kBatch, losses.front(), losses.back());
  return absl::OkStatus();
}

absl::Status Classifier::EvaluateAll() {
  stage_.Begin("evaluating");
  MicroBatcher batcher(stage_.allocator());
  std::vector<float> logits;
  HEADROOM_ASSIGN_OR_RETURN(
      const BatchReport report,
      Evaluate(batcher, net_, dataset_.all(), logits, stage_.AdvanceByPiece()));
  stage_.SayBatch(absl::StrCat("evaluation of ", originals_.size(), " images"),
                  report);

  HEADROOM_ASSIGN_OR_RETURN(const Expected expected, RunReference(false));
  stage_.Compare("every logit against float64",
                 reference::RelativeError(logits, expected.logits));
  stage_.Expect("every prediction is the reference's, in order",
                kernels::Predictions(logits, kNet.classes) ==
                    kernels::Predictions(expected.logits, kNet.classes));
  return absl::OkStatus();
}

absl::Status Classifier::TrainOnAll(const MicroBatchOptions& options) {
  stage_.Begin("training");
  MicroBatcher batcher(stage_.allocator(), options);
  HEADROOM_ASSIGN_OR_RETURN(
      const BatchReport report,
      AccumulateGradient(batcher, net_, dataset_.all(), *optimizer_,
                         stage_.AdvanceByPiece()));
  stage_.SayBatch(
      absl::StrCat("training step on ", originals_.size(), " images"), report);
  stage_.SetPieces(report.pieces);

  HEADROOM_ASSIGN_OR_RETURN(const Expected expected, RunReference(true));
  const kernels::Gradient& total = optimizer_->total();
  HEADROOM_ASSIGN_OR_RETURN(const std::vector<float> gradient,
                            stage_.device().Download(total.values));
  // However many images there are, losing one would be twice these tolerances.
  stage_.Compare(absl::StrFormat("loss %.5f against float64, to half an image",
                                 total.loss),
                 std::abs(total.loss / expected.loss - 1),
                 expected.least_image_loss / expected.loss / 2);
  const auto last = LastFilter(net_, expected.gradient);
  stage_.Compare("the last layer's gradient, to half an image",
                 reference::RelativeError(LastFilter(net_, gradient), last),
                 expected.least_image_gradient / LargestMagnitude(last) / 2);
  stage_.Compare("every gradient against float64",
                 GradientError(net_, gradient, expected.gradient),
                 kGradientTolerance);
  return optimizer_->Step(kRate);
}

absl::StatusOr<Classifier::Expected> Classifier::RunReference(
    bool with_gradient) {
  stage_.Begin("running the reference");
  HEADROOM_ASSIGN_OR_RETURN(const std::vector<float> narrow,
                            stage_.device().Download(net_.parameters()));
  const reference::Tensor parameters = reference::Widen(narrow);
  Expected expected = {.gradient = reference::Tensor(parameters.size())};
  std::vector<reference::Tensor> logits;
  for (int32_t original = 0; original < kOriginals; ++original) {
    const double weight = 1.0 / originals_.size();
    const double copies = std::ranges::count(originals_, original);
    reference::Tensor gradient(parameters.size());
    const reference::NetResult result = reference::RunNet(
        net_.layers(), parameters, reference::Widen(PixelsOf(original)),
        LabelOf(original), weight, with_gradient ? &gradient : nullptr);
    expected.loss += copies * weight * result.loss;
    for (size_t i = 0; i < gradient.size(); ++i) {
      expected.gradient[i] += copies * gradient[i];
    }
    expected.least_image_loss =
        std::min(expected.least_image_loss, weight * result.loss);
    expected.least_image_gradient =
        std::min(expected.least_image_gradient,
                 LargestMagnitude(LastFilter(net_, gradient)));
    logits.push_back(result.logits);
  }
  for (const int32_t original : originals_) {
    expected.logits.insert(expected.logits.end(), logits[original].begin(),
                           logits[original].end());
  }
  return expected;
}

}  // namespace headroom::demo
