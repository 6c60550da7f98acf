// A whole data set as one batch, after training on small ones.

#include <cstdint>

#include "absl/status/status.h"
#include "headroom/bytes.h"
#include "headroom/status_macros.h"
#include "tools/demo/cases.h"
#include "tools/demo/classifier.h"
#include "tools/demo/stage.h"

namespace headroom::demo {
namespace {

constexpr uint64_t kOriginalLimit = 11'701'021'287;

absl::Status Run(Stage& stage) {
  HEADROOM_ASSIGN_OR_RETURN(
      const auto classifier,
      Classifier::Create(stage, stage.full() ? 28'060 : 701));
  HEADROOM_RETURN_IF_ERROR(classifier->WarmUp());
  HEADROOM_RETURN_IF_ERROR(classifier->EvaluateAll());
  HEADROOM_RETURN_IF_ERROR(classifier->TrainOnAll());
  // At full size, the point is that the device which refused it is enough.
  stage.SetRecovered(
      stage.findings().pieces > 1 ||
      (stage.full() && stage.findings().peak_reserved_bytes <= kOriginalLimit));
  return absl::OkStatus();
}

}  // namespace

constexpr Case kBigBatch = {
    .name = "big-batch",
    .original =
        "refused a [28060,14,14,64] tensor with 8.25 GiB free in other pools",
    .small_limit = 112 * kMiB,
    .full_limit = kOriginalLimit,
    .run = Run};

}  // namespace headroom::demo
