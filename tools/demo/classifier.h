// The convnet and the images that two of the cases train.

#ifndef HEADROOM_TOOLS_DEMO_CLASSIFIER_H_
#define HEADROOM_TOOLS_DEMO_CLASSIFIER_H_

#include <cmath>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/micro_batcher.h"
#include "kernels/convnet.h"
#include "kernels/reference.h"
#include "kernels/training.h"
#include "tools/demo/stage.h"

namespace headroom::demo {

// The images are drawn at random from a few originals. The kernels see only
// images, while the float64 reference can cover them all by running each
// original once.
class Classifier {
 public:
  static absl::StatusOr<std::unique_ptr<Classifier>> Create(Stage& stage,
                                                            int64_t images);

  const kernels::ConvNet& net() const { return net_; }
  kernels::Examples First(int64_t count) const {
    return dataset_.all().Slice(0, count);
  }

  // Ordinary steps on small batches.
  absl::Status WarmUp();
  // These use all the images, and compare the result with the reference.
  absl::Status EvaluateAll();
  absl::Status TrainOnAll(const MicroBatchOptions& options = {});

 private:
  struct Expected {
    std::vector<float> logits;
    double loss = 0;
    reference::Tensor gradient;
    // The least that any one image adds to the loss, and to the largest of the
    // last layer's gradients.
    double least_image_loss = INFINITY;
    double least_image_gradient = INFINITY;
  };

  Classifier(Stage& stage, std::vector<int32_t> originals,
             kernels::Dataset dataset, kernels::ConvNet net);

  absl::StatusOr<Expected> RunReference(bool with_gradient);

  Stage& stage_;
  const std::vector<int32_t> originals_;  // Of each image.
  const kernels::Dataset dataset_;
  kernels::ConvNet net_;
  absl::StatusOr<kernels::Optimizer> optimizer_;
};

}  // namespace headroom::demo

#endif  // HEADROOM_TOOLS_DEMO_CLASSIFIER_H_
