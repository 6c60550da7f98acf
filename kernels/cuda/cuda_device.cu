// Kernels on a GPU, with cuBLAS.

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/export.h"
#include "headroom/library_errors.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"
#include "headroom/tag.h"
#include "kernels/cuda/channel_sums.cuh"
#include "kernels/cuda/cuda_sum_plan.h"
#include "kernels/cuda/launch.cuh"
#include "kernels/device.h"
#include "kernels/ops/grid.h"
#include "kernels/shapes.h"
#include "kernels/sum_plan.h"

namespace headroom::kernels {
namespace {

constexpr int64_t kThreads = 256;
// A warp per row spreads the cost of its addresses over many elements.
constexpr uint64_t kMostLanes = 32;
constexpr size_t kCublasWorkspace = 4 * kMiB;

struct ThreadLanes {
  template <typename Body>
  HEADROOM_HOST_DEVICE void ForEach(int64_t count, Body body) const {
    for (int64_t i = lane; i < count; i += lanes) body(i);
  }

  int64_t lane;
  int64_t lanes;
};

// The threads along x share a row.
template <typename AnyOp>
__global__ void __launch_bounds__(kThreads) RunRows(AnyOp op, int64_t rows) {
  for (int64_t row = int64_t{blockIdx.x} * blockDim.y + threadIdx.y; row < rows;
       row += int64_t{gridDim.x} * blockDim.y) {
    op(row, ThreadLanes{threadIdx.x, blockDim.x});
  }
}

template <typename AnyOp>
void LaunchRows(const AnyOp& op, cudaStream_t stream) {
  const Grid grid = op.grid();
  if (grid.rows == 0 || grid.width == 0) return;
  const unsigned lanes =
      std::min(std::bit_ceil<uint64_t>(grid.width), kMostLanes);
  const dim3 threads(lanes, kThreads / lanes);
  LaunchKernel(RunRows<AnyOp>, CeilDiv(grid.rows, threads.y), threads, stream,
               op, grid.rows);
}

// Makes a device current, and restores the caller's.
class ScopedDevice {
 public:
  explicit ScopedDevice(int device) : device_(device), outer_(device) {
    cudaGetDevice(&outer_);
    if (outer_ != device_) cudaSetDevice(device_);
  }
  ScopedDevice(const ScopedDevice&) = delete;
  ScopedDevice& operator=(const ScopedDevice&) = delete;
  ~ScopedDevice() {
    if (outer_ != device_) cudaSetDevice(outer_);
  }

 private:
  int device_;
  int outer_;
};

class CudaDevice final : public Device {
 public:
  static absl::StatusOr<std::unique_ptr<Device>> Open(Allocator& allocator,
                                                      Stream stream) {
    auto device = std::make_unique<CudaDevice>(allocator, stream);
    HEADROOM_RETURN_IF_ERROR(device->StartCublas());
    return std::unique_ptr<Device>(std::move(device));
  }

  CudaDevice(Allocator& allocator, Stream stream)
      : Device(allocator, stream, 256 * kMiB) {}
  ~CudaDevice() override {
    if (cublas_ == nullptr) return;
    const ScopedDevice current(allocator().options().device);
    cublasDestroy(cublas_);
  }

  absl::Status Copy(const void* from, void* to, size_t bytes) override {
    if (bytes == 0) return absl::OkStatus();
    HEADROOM_RETURN_IF_ERROR(CallRuntime("copy", [&] {
      cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream().handle());
    }));
    return Synchronize();
  }

  absl::Status Synchronize() override {
    return CallRuntime("synchronize",
                       [&] { cudaStreamSynchronize(stream().handle()); });
  }

  // A kernel's code is loaded at its first launch, which can run out of memory.
  absl::Status Launch(const Op& op) override {
    return CallRuntime("kernel launch", [&] {
      std::visit([&](const auto& any) { LaunchRows(any, stream().handle()); },
                 op);
    });
  }

  // cuBLAS is column-major, so it computes the transpose: B' A'.
  absl::Status Multiply(const MatrixProduct& p) override {
    const auto order = [](MatrixProduct::Operand operand) {
      return operand.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    };
    const float alpha = 1;
    const float beta = p.accumulate ? 1 : 0;
    return Call(Library::kCublas, "cublasSgemm", [&] {
      return cublasSgemm_64(cublas_, order(p.b), order(p.a), p.n, p.m, p.k,
                            &alpha, p.b.data, p.b_stride(), p.a.data,
                            p.a_stride(), &beta, p.c, p.n);
    });
  }

  absl::Status SumChannels(ChannelLayout layout, DataType type,
                           const void* tensor, float* sums) override {
    const CudaSumPlan plan(layout);
    HEADROOM_ASSIGN_OR_RETURN(const Buffer workspace,
                              Allocate<double>(plan.workspace_elements()));
    return CallRuntime("bias-grad launch", [&] {
      LaunchChannelSums(plan, type, tensor, workspace.as<double>(), sums,
                        stream().handle());
    });
  }

 private:
  template <typename Body>
  absl::Status Call(Library library, const char* what, Body body) {
    const ScopedDevice current(allocator().options().device);
    return CallLibrary(allocator(), library, what,
                       [&] { return static_cast<int>(body()); });
  }

  // Reading the error also clears it.
  template <typename Body>
  absl::Status CallRuntime(const char* what, Body body) {
    return Call(Library::kRuntime, what, [&] {
      body();
      return cudaGetLastError();
    });
  }

  absl::Status StartCublas() {
    const ScopedTag tag("cuBLAS workspace");
    HEADROOM_ASSIGN_OR_RETURN(cublas_workspace_,
                              Allocate<char>(kCublasWorkspace));
    HEADROOM_RETURN_IF_ERROR(Call(Library::kCublas, "cublasCreate",
                                  [&] { return cublasCreate(&cublas_); }));
    // Setting the stream resets the workspace, so it comes first.
    HEADROOM_RETURN_IF_ERROR(Call(Library::kCublas, "cublasSetStream", [&] {
      return cublasSetStream(cublas_, stream().handle());
    }));
    return Call(Library::kCublas, "cublasSetWorkspace", [&] {
      return cublasSetWorkspace(cublas_, cublas_workspace_.data(),
                                cublas_workspace_.size());
    });
  }

  Buffer cublas_workspace_;
  cublasHandle_t cublas_ = nullptr;
};

}  // namespace

extern "C" HEADROOM_API const OpenDevice headroom_open_cuda_device =
    CudaDevice::Open;

}  // namespace headroom::kernels
