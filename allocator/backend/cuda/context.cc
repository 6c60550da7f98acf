#include "allocator/backend/cuda/context.h"

#include <cuda.h>

#include <memory>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/backend/cuda/driver.h"
#include "headroom/status_macros.h"

namespace headroom {

absl::StatusOr<PrimaryContext> PrimaryContext::Retain(int ordinal) {
  HEADROOM_ASSIGN_OR_RETURN(const Driver* cu, Driver::Get());
  int count = 0;
  HEADROOM_RETURN_IF_ERROR(
      cu->ToStatus(cu->DeviceGetCount(&count), "cuDeviceGetCount"));
  if (ordinal < 0 || ordinal >= count) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there is no CUDA device ", ordinal, "; this process sees ", count));
  }
  CUdevice device = 0;
  CUcontext handle = nullptr;
  HEADROOM_RETURN_IF_ERROR(
      cu->ToStatus(cu->DeviceGet(&device, ordinal), "cuDeviceGet"));
  HEADROOM_RETURN_IF_ERROR(cu->ToStatus(
      cu->DevicePrimaryCtxRetain(&handle, device), "cuDevicePrimaryCtxRetain"));
  return PrimaryContext{device, handle};
}

absl::StatusOr<std::shared_ptr<CudaContext>> CudaContext::Open(int ordinal) {
  HEADROOM_ASSIGN_OR_RETURN(const PrimaryContext primary,
                            PrimaryContext::Retain(ordinal));
  HEADROOM_ASSIGN_OR_RETURN(const Driver* cu, Driver::Get());
  const auto [device, handle] = primary;
  unsigned long long id = 0;
  HEADROOM_RETURN_IF_ERROR(
      cu->ToStatus(cu->CtxGetId(handle, &id), "cuCtxGetId"));
  return std::shared_ptr<CudaContext>(new CudaContext(*cu, device, handle, id));
}

CudaContext::CudaContext(const Driver& driver, CUdevice device,
                         CUcontext handle, unsigned long long id)
    : driver_(driver), device_(device), handle_(handle), id_(id) {}

absl::Status CudaContext::Health() const {
  if (usable()) return absl::OkStatus();
  if (state_ == State::kLost) return lost_;
  return absl::FailedPreconditionError(
      "CUDA cannot be used while the process exits, or after a fork");
}

absl::Status CudaContext::Check(CUresult result, const char* name) {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  if (result == CUDA_ERROR_DEINITIALIZED) state_ = State::kProcessEnding;
  const absl::Status status = driver_.ToStatus(result, name);
  if (absl::IsAborted(status)) Lose(status);
  return status;
}

absl::Status CudaContext::CallIn(CUcontext context, const char* name,
                                 absl::FunctionRef<CUresult()> call) {
  HEADROOM_RETURN_IF_ERROR(Health());
  unsigned long long id = id_;
  const CUresult asked = driver_.CtxGetId(handle_, &id);
  if (asked == CUDA_ERROR_CONTEXT_IS_DESTROYED || id != id_) {
    Lose(absl::AbortedError(
        "the device was reset, which destroyed this allocator's events"));
    return Health();
  }
  HEADROOM_RETURN_IF_ERROR(
      Check(driver_.CtxPushCurrent(context), "cuCtxPushCurrent"));
  const absl::Cleanup pop = [&] { driver_.CtxPopCurrent(&context); };
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  HEADROOM_RETURN_IF_ERROR(Check(driver_.ThreadExchangeStreamCaptureMode(&mode),
                                 "cuThreadExchangeStreamCaptureMode"));
  const absl::Cleanup restore = [&] {
    driver_.ThreadExchangeStreamCaptureMode(&mode);
  };
  return Check(call(), name);
}

void CudaContext::Lose(const absl::Status& why) {
  std::call_once(lose_once_, [&] {
    lost_ = why;
    state_ = State::kLost;
  });
}

}  // namespace headroom
