#include "kernels/bias_grad.h"

#include <algorithm>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "headroom/tag.h"
#include "kernels/device.h"
#include "kernels/ops/pointwise.h"
#include "kernels/shapes.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {

absl::Status BiasGrad(Device& device, ChannelLayout layout, DataType type,
                      const void* dy, float* db) {
  const auto [outer, channels, inner] = layout;
  if (std::min({outer, channels, inner}) < 0 ||
      !IsAddressable({outer, channels, inner})) {
    return absl::InvalidArgumentError(
        absl::StrCat("bias-grad of [", outer, ",", channels, ",", inner,
                     "]: a size is negative, or no memory could hold it"));
  }
  if (layout.elements() == 0) return device.Launch(Fill{{channels}, 0, db});

  const ScopedTag tag("bias-grad workspace");
  return device.SumChannels(layout, type, dy, db);
}

}  // namespace headroom::kernels
