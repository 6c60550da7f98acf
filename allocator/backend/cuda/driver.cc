#include "allocator/backend/cuda/driver.h"

#include <cuda.h>
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/backend/process.h"
#include "headroom/cuda_codes.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// Set in the child of a process that had started the driver.
constinit std::atomic<bool> inherited = false;

absl::Status NoDriver(const std::string& why) {
  return absl::FailedPreconditionError(
      absl::StrCat("no usable CUDA driver: ", why,
                   ". To run without a GPU, set backend=host"));
}

template <typename Function>
absl::Status Resolve(PFN_cuGetProcAddress_v12000 get_address, const char* name,
                     int version, Function& function) {
  void* address = nullptr;
  const CUresult result = get_address(
      name, &address, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, nullptr);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    return NoDriver("libcuda.so.1 is the toolkit's link-time stub");
  }
  if (result != CUDA_SUCCESS || address == nullptr) {
    return NoDriver(absl::StrCat("libcuda.so.1 lacks ", name));
  }
  function = reinterpret_cast<Function>(address);
  return absl::OkStatus();
}

absl::StatusOr<Driver> Load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return NoDriver(dlerror());
  const auto get_address = reinterpret_cast<PFN_cuGetProcAddress_v12000>(
      dlsym(library, "cuGetProcAddress_v2"));
  if (get_address == nullptr) {
    return NoDriver("libcuda.so.1 is older than CUDA 12.0");
  }
  Driver driver{};
  absl::Status status;
#define HEADROOM_RESOLVE(name, version) \
  status.Update(Resolve(get_address, "cu" #name, version, driver.name));
  HEADROOM_DRIVER_FUNCTIONS(HEADROOM_RESOLVE)
#undef HEADROOM_RESOLVE
  HEADROOM_RETURN_IF_ERROR(status);
  status = driver.ToStatus(driver.Init(0), "cuInit");
  if (!status.ok()) return NoDriver(std::string(status.message()));
  ProcessWatch::AnnounceExitFirst();
  pthread_atfork(nullptr, nullptr, [] { inherited = true; });
  return driver;
}

}  // namespace

absl::StatusOr<const Driver*> Driver::Get() {
  static const auto* const driver = new absl::StatusOr<Driver>(Load());
  if (!driver->ok()) return driver->status();
  if (inherited.load(std::memory_order_relaxed)) {
    return absl::FailedPreconditionError(
        "CUDA cannot be used in a process forked from one that had started it");
  }
  return &**driver;
}

absl::Status Driver::ToStatus(CUresult result, const char* call) const {
  if (result == CUDA_SUCCESS) return absl::OkStatus();
  const char* name = nullptr;
  GetErrorName(result, &name);
  const std::string what =
      absl::StrCat(call, " returned ", name != nullptr ? name : "an error",
                   " (", static_cast<int>(result), ")");
  if (IsStickyCudaError(result)) {
    return absl::AbortedError(absl::StrCat(
        what,
        ". Earlier GPU work ruined the context and the process must restart; "
        "memory did not run out"));
  }
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
      return absl::ResourceExhaustedError(what);
    case CUDA_ERROR_INVALID_DEVICE:
    case CUDA_ERROR_INVALID_HANDLE:
      return absl::InvalidArgumentError(what);
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_NOT_SUPPORTED:
      return absl::FailedPreconditionError(what);
    default:
      return absl::InternalError(what);
  }
}

}  // namespace headroom
