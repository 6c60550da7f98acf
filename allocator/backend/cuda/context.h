// One device's primary context, and the rules for calling the driver in it.

#ifndef HEADROOM_ALLOCATOR_BACKEND_CUDA_CONTEXT_H_
#define HEADROOM_ALLOCATOR_BACKEND_CUDA_CONTEXT_H_

#include <cuda.h>

#include <atomic>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/cuda/driver.h"
#include "allocator/backend/process.h"

namespace headroom {

struct PrimaryContext {
  // For good: releasing the last reference would reset the device under the
  // rest of the program.
  static absl::StatusOr<PrimaryContext> Retain(int ordinal);

  CUdevice device = 0;
  CUcontext handle = nullptr;
};

// Thread-safe. Opening one takes the lock of ProcessWatch, which is held at
// exit while pools are called, so no pool's mutex may be held.
class CudaContext {
 public:
  static absl::StatusOr<std::shared_ptr<CudaContext>> Open(int ordinal);

  const Driver& driver() const { return driver_; }
  CUdevice device() const { return device_; }
  CUcontext handle() const { return handle_; }

  // False for good after a sticky error, a device reset, a fork or the start of
  // exit. The driver must then be left alone.
  bool usable() const {
    return state_.load(std::memory_order_acquire) == State::kUsable;
  }
  absl::Status Health() const;

  // Makes a call that is safe in any context and during any capture, such as
  // one on a named stream.
  absl::Status Check(CUresult result, const char* name);

  // Makes any other call: with `context` current, and with this thread's
  // capture mode relaxed so that nobody's capture is spoiled. Both are put
  // back.
  absl::Status Call(const char* name, absl::FunctionRef<CUresult()> call) {
    return CallIn(handle_, name, call);
  }
  absl::Status CallIn(CUcontext context, const char* name,
                      absl::FunctionRef<CUresult()> call);

 private:
  enum class State { kUsable, kLost, kProcessEnding };

  CudaContext(const Driver& driver, CUdevice device, CUcontext handle,
              unsigned long long id);

  void Lose(const absl::Status& why);

  const Driver driver_;  // A copy saves the warm path a load.
  const CUdevice device_;
  const CUcontext handle_;
  const unsigned long long id_;  // Changes if the device is reset.
  std::atomic<State> state_ = State::kUsable;
  std::once_flag lose_once_;
  absl::Status lost_;  // Written once, before `state_` says so.
  ProcessWatch watch_{[this](ProcessEvent) { state_ = State::kProcessEnding; }};
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BACKEND_CUDA_CONTEXT_H_
