// Where kernels run: a GPU, or the host's threads.

#ifndef HEADROOM_KERNELS_DEVICE_H_
#define HEADROOM_KERNELS_DEVICE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"
#include "kernels/ops/images.h"
#include "kernels/ops/patches.h"
#include "kernels/ops/pointwise.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {

using Op = std::variant<AddBias, AddScaled, CopyRectangle, Fill, GatherPatches,
                        MaskPadding, MaxPool, MaxPoolBackward, MomentumStep,
                        ReluBackward, SoftmaxLoss, SumPatches>;

// C[m, n] = A[m, k] B[k, n], all dense and row-major.
struct MatrixProduct {
  struct Operand {
    const float* data;
    bool transposed = false;  // It is stored with rows and columns swapped.
  };

  int64_t a_stride() const { return a.transposed ? m : k; }
  int64_t b_stride() const { return b.transposed ? k : n; }

  int64_t m;
  int64_t n;
  int64_t k;
  Operand a;
  Operand b;
  float* c;
  bool accumulate = false;  // Adds to C.
};

// The few things that differ between a GPU and the host. Everything else in
// kernels/ is written once, on top of them. Work is queued on one stream, from
// one thread at a time.
class Device {
 public:
  // The device whose memory `allocator` hands out: cuda or host. The allocator
  // and the stream must outlive it.
  static absl::StatusOr<std::unique_ptr<Device>> Open(Allocator& allocator,
                                                      Stream stream = {});
  virtual ~Device() = default;

  Allocator& allocator() const { return allocator_; }
  Stream stream() const { return stream_; }
  // What a convolution takes, unless one image needs more.
  uint64_t workspace_bytes() const { return workspace_bytes_; }

  template <typename T = float>
  absl::StatusOr<Buffer> Allocate(int64_t count) const {
    return allocator_.Allocate(count * sizeof(T), stream_);
  }

  template <typename T>
  absl::StatusOr<Buffer> Upload(const std::vector<T>& values) {
    HEADROOM_ASSIGN_OR_RETURN(Buffer buffer, Allocate<T>(values.size()));
    HEADROOM_RETURN_IF_ERROR(Copy(values.data(), buffer.data(), buffer.size()));
    return buffer;
  }

  template <typename T = float>
  absl::StatusOr<std::vector<T>> Download(const Buffer& buffer) {
    std::vector<T> values(buffer.size() / sizeof(T));
    HEADROOM_RETURN_IF_ERROR(Copy(buffer.data(), values.data(), buffer.size()));
    return values;
  }

  // Copies in any direction after the queued work, and waits for it.
  virtual absl::Status Copy(const void* from, void* to, size_t bytes) = 0;
  virtual absl::Status Synchronize() = 0;

  virtual absl::Status Launch(const Op& op) = 0;
  virtual absl::Status Multiply(const MatrixProduct& product) = 0;

  // `layout` is not empty. Takes its workspace from the allocator.
  virtual absl::Status SumChannels(ChannelLayout layout, DataType type,
                                   const void* tensor, float* sums) = 0;

 protected:
  // Workspace never gets more than a sixteenth of the limit.
  Device(Allocator& allocator, Stream stream, uint64_t ideal_workspace)
      : allocator_(allocator),
        stream_(stream),
        workspace_bytes_(std::min(
            ideal_workspace, allocator.GetStatistics().limit_bytes / 16)) {}

 private:
  Allocator& allocator_;
  const Stream stream_;
  const uint64_t workspace_bytes_;
};

// The type of `headroom_open_cuda_device`, which the GPU module exports.
using OpenDevice = absl::StatusOr<std::unique_ptr<Device>> (*)(Allocator&,
                                                               Stream);

}  // namespace headroom::kernels

#endif  // HEADROOM_KERNELS_DEVICE_H_
