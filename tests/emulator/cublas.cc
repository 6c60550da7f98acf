// The few cuBLAS calls that the kernels make, queued on the fake driver and
// computed by OpenBLAS.

#include <cblas.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "tests/fake_cuda/fake_cuda.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct cublasContext {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
};

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  *handle = {.stream = stream};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace,
                                  size_t bytes) {
  if (reinterpret_cast<uintptr_t>(workspace) % 256 != 0) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  *handle = {handle->stream, workspace, bytes};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSgemm_64(cublasHandle_t handle, cublasOperation_t a_order,
                              cublasOperation_t b_order, int64_t m, int64_t n,
                              int64_t k, const float* alpha, const float* a,
                              int64_t a_stride, const float* b,
                              int64_t b_stride, const float* beta, float* c,
                              int64_t c_stride) {
  const bool a_plain = a_order == CUBLAS_OP_N;
  const bool b_plain = b_order == CUBLAS_OP_N;
  if (std::min({m, n, k}) < 0 ||
      a_stride < std::max<int64_t>(1, a_plain ? m : k) ||
      b_stride < std::max<int64_t>(1, b_plain ? k : n) ||
      c_stride < std::max<int64_t>(1, m)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  fake_cuda::Launch(handle->stream, handle->workspace, handle->workspace_bytes);
  fake_cuda::Launch(handle->stream, [=, scale = *alpha, keep = *beta] {
    cblas_sgemm(CblasColMajor, a_plain ? CblasNoTrans : CblasTrans,
                b_plain ? CblasNoTrans : CblasTrans, m, n, k, scale, a,
                a_stride, b, b_stride, keep, c, c_stride);
  });
  return CUBLAS_STATUS_SUCCESS;
}
