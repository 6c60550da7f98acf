// Keeps the CUDA runtime's semantics on top of the default allocators.

#include "allocator/interop/runtime_calls.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <ctime>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "allocator/backend/backend.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/interop/c_errors.h"
#include "allocator/interop/default_allocators.h"
#include "allocator/pool/warm_path.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/cuda_codes.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {
namespace {

using Runtime = headroom_runtime;

constexpr int kSuccess = 0;
constexpr int kErrorInvalidValue = 1;
constexpr int kErrorMemoryAllocation = 2;
constexpr int kErrorInitialization = 3;
constexpr int kErrorUnloading = 4;
constexpr int kErrorPeerAccessAlreadyEnabled = 704;
constexpr int kErrorUnknown = 999;

// The runtime's last-error slot cannot be written, so ours stands beside it.
struct ThreadState {
  int error = kSuccess;
  int (*error_runtime)() = nullptr;  // Each copy of the runtime has its own.
  bool has_context = false;
};
constinit thread_local ThreadState thread [[gnu::tls_model("initial-exec")]];

constinit std::atomic<bool> has_peers = false;

// False under backend=host or dry, which run a program's allocations with no
// GPU.
bool UsesCuda() {
  static const bool uses_cuda =
      NeedsCuda(Options::FromEnvironment().value_or(Options()).backend);
  return uses_cuda;
}

int SetError(const Runtime& runtime, int error) {
  runtime.get_last_error();  // An older error gives way, as it would have.
  thread.error = error;
  thread.error_runtime = runtime.get_last_error;
  return error;
}

[[gnu::noinline]] int Fail(const Runtime& runtime, const absl::Status& status) {
  ReportToC(status);
  // An error code cannot say why, and the program knows nothing of Headroom.
  // The last failure may be the fatal one, but a search makes thousands.
  constexpr int64_t kAlwaysPrinted = 8;
  static constinit std::atomic<int64_t> failures = 0;
  static constinit std::atomic<time_t> second_printed = 0;
  const time_t now = time(nullptr);
  const bool new_second = second_printed.exchange(now) != now;
  if (++failures <= kAlwaysPrinted || new_second) {
    absl::FPrintF(stderr, "headroom: %s\n", status.message());
  }
  switch (status.code()) {
    case absl::StatusCode::kResourceExhausted:
      return SetError(runtime, kErrorMemoryAllocation);
    case absl::StatusCode::kInvalidArgument:
      return SetError(runtime, kErrorInvalidValue);
    case absl::StatusCode::kFailedPrecondition:
      return SetError(runtime, kErrorInitialization);
    case absl::StatusCode::kAborted:
      // A lost context gives every call its own code at once.
      if (const int sticky = runtime.device_synchronize()) return sticky;
      [[fallthrough]];
    default:
      return SetError(runtime, kErrorUnknown);
  }
}

int Result(const Runtime& runtime, const absl::Status& status) {
  return status.ok() ? kSuccess : Fail(runtime, status);
}

int GetDevice(const Runtime& runtime, int& device) {
  device = 0;
  return UsesCuda() ? runtime.get_device(&device) : kSuccess;
}

// Such programs set no tags, so the stack names the owner.
class ScopedStackOwner {
 public:
  explicit ScopedStackOwner(const void* caller)
      : outer_(std::exchange(current_tag, CallStackOwner(caller))) {}
  ScopedStackOwner(const ScopedStackOwner&) = delete;
  ScopedStackOwner& operator=(const ScopedStackOwner&) = delete;
  ~ScopedStackOwner() { current_tag = outer_; }

 private:
  OwnerId outer_;
};

int Allocate(const Runtime& runtime,
             const absl::StatusOr<Allocator*>& allocator, size_t bytes,
             Stream stream, size_t alignment, void*& block) {
  block = nullptr;
  if (!allocator.ok()) return Fail(runtime, allocator.status());
  const absl::StatusOr<void*> result =
      (*allocator)->AllocateRaw(bytes, stream, alignment);
  if (!result.ok()) return Fail(runtime, result.status());
  block = *result;
  return kSuccess;
}

// The pinned pool has no limit to push its cache out, and the system cannot
// page it out either.
void KeepCacheNearPeak(Allocator& pinned) {
  const Statistics now = pinned.GetStatistics();
  if (now.reserved_bytes > 2 * now.peak_in_use_bytes + 64 * kMiB) {
    pinned.Trim().IgnoreError();
  }
}

// Waits for every device that may still be using a block of `owner`.
int Synchronize(const Runtime& runtime, const Allocator& owner) {
  if (!UsesCuda()) return kSuccess;
  if (const int error = runtime.device_synchronize()) return error;
  if (ReadyDefaultPool(kCurrentDevice) != nullptr) return kSuccess;
  const int current = CurrentCudaDevice();
  absl::Status status;
  ForEachDefaultAllocator([&](Allocator& allocator) {
    if (allocator.options().device != current &&
        (&allocator == &owner ||
         owner.options().backend == BackendKind::kPinned || has_peers)) {
      status.Update(allocator.SynchronizeDevice());
    }
  });
  return Result(runtime, status);
}

}  // namespace
}  // namespace headroom

// NOLINTNEXTLINE(google-build-using-namespace): these cannot be inside it.
using namespace headroom;

int headroom_runtime_malloc(const Runtime* runtime, const void* caller,
                            void** pointer, size_t bytes, int pinned) {
  if (pointer == nullptr) return SetError(*runtime, kErrorInvalidValue);
  // Programs count on cudaMalloc to give their thread a context.
  if (!thread.has_context && UsesCuda()) {
    if (const int error = runtime->free(nullptr)) return error;
    thread.has_context = true;
  }
  const ScopedStackOwner owner(caller);
  if (WarmPath* only = ReadyDefaultPool(kCurrentDevice);
      only != nullptr && pinned == 0) {
    *pointer = only->TryAllocateForTextures(bytes);
    if (*pointer != nullptr) return kSuccess;
  }
  int device = 0;
  if (const int error = GetDevice(*runtime, device)) return error;
  return Allocate(
      *runtime,
      pinned != 0 ? DefaultPinnedAllocator() : Allocator::Default(device),
      bytes, Stream::None(), kTextureAlignment, *pointer);
}

int headroom_runtime_malloc_pitch(const Runtime* runtime, const void* caller,
                                  void** pointer, size_t* pitch, size_t width,
                                  size_t height, size_t depth) {
  if (pitch == nullptr) return SetError(*runtime, kErrorInvalidValue);
  *pitch = RoundUp(width, kTextureAlignment);
  size_t bytes = 0;
  if (*pitch < width || __builtin_mul_overflow(*pitch, height, &bytes) ||
      __builtin_mul_overflow(bytes, depth, &bytes)) {
    bytes = SIZE_MAX;
  }
  return headroom_runtime_malloc(runtime, caller, pointer, bytes, 0);
}

int headroom_runtime_malloc_async(const Runtime* runtime, const void* caller,
                                  void** pointer, size_t bytes, void* handle) {
  if (pointer == nullptr) return SetError(*runtime, kErrorInvalidValue);
  const Stream stream = Stream::FromValue(ToAddress(handle));
  const ScopedStackOwner owner(caller);
  int device = 0;
  WarmPath* pool = ReadyDefaultPool(kCurrentDevice);
  if (pool == nullptr) {
    if (const int error = GetDevice(*runtime, device)) return error;
    pool = ReadyDefaultPool(device);
  }
  if (pool != nullptr) {
    *pointer = pool->TryAllocate(bytes, stream);
    if (*pointer != nullptr) return kSuccess;
  }
  if (UsesCuda()) {
    // In a capture the call is a graph node, which allocates at every launch.
    int capturing = 0;
    if (runtime->stream_is_capturing(handle, &capturing) != kSuccess ||
        capturing != 0) {
      return HEADROOM_RUNTIME_PASS;
    }
    if (!stream.is_legacy() && !stream.is_per_thread()) {
      device = CudaDeviceOf(stream);
    }
  }
  return Allocate(*runtime, Allocator::Default(device), bytes, stream,
                  kDefaultAlignment, *pointer);
}

int headroom_runtime_free(const Runtime* runtime, void* pointer) {
  WarmPath* only = ReadyDefaultPool(kCurrentDevice);
  std::optional<int> waited;
  if (only != nullptr && only->Contains(pointer) && UsesCuda()) {
    waited = runtime->device_synchronize();
    if (waited == kSuccess && only->TryFree(pointer, Stream::None())) {
      return kSuccess;
    }
  }
  Allocator* owner = DefaultAllocatorOf(pointer);
  if (owner == nullptr) {
    return pointer == nullptr && !UsesCuda() ? kSuccess : HEADROOM_RUNTIME_PASS;
  }
  const int error = waited ? *waited : Synchronize(*runtime, *owner);
  // No work runs in a lost context, or once the runtime has shut down.
  if (error != kSuccess && error != kErrorUnloading &&
      !IsStickyCudaError(error)) {
    return error;
  }
  const int freed = Result(*runtime, owner->Free(pointer, Stream::None()));
  if (owner == DefaultPinnedAllocatorIfAny()) KeepCacheNearPeak(*owner);
  return error != kSuccess ? error : freed;
}

int headroom_runtime_free_async(const Runtime* runtime, void* pointer,
                                void* handle) {
  const Stream stream = Stream::FromValue(ToAddress(handle));
  WarmPath* pool = ReadyDefaultPool(kCurrentDevice);
  if (pool != nullptr && pool->TryFree(pointer, stream)) return kSuccess;
  Allocator* owner = DefaultAllocatorOf(pointer);
  if (owner == nullptr) return HEADROOM_RUNTIME_PASS;
  // A default stream is the current device's, which a pool of another cannot
  // name.
  if (pool == nullptr && (stream.is_legacy() || stream.is_per_thread()) &&
      owner->options().device != CurrentCudaDevice()) {
    return headroom_runtime_free(runtime, pointer);
  }
  return Result(*runtime, owner->Free(pointer, stream));
}

int headroom_runtime_last_error(const Runtime* runtime, int result, int clear) {
  if (thread.error_runtime != runtime->get_last_error) return result;
  const int ours = thread.error;
  if (clear != 0) thread.error = kSuccess;
  // The real slot was emptied when ours was set, so what it holds is newer.
  // With no GPU, though, it holds "no driver" for good.
  return ours == kSuccess || (result != kSuccess && UsesCuda()) ? result : ours;
}

int headroom_runtime_mem_info(const Runtime* runtime, int result, size_t* free,
                              size_t* total) {
  if (result != kSuccess && UsesCuda()) return result;
  int device = 0;
  if (const int error = GetDevice(*runtime, device)) return error;
  return Result(*runtime, [&]() -> absl::Status {
    HEADROOM_ASSIGN_OR_RETURN(Allocator * allocator,
                              Allocator::Default(device));
    HEADROOM_ASSIGN_OR_RETURN(const uint64_t available,
                              allocator->AvailableBytes());
    const uint64_t limit = allocator->GetStatistics().limit_bytes;
    if (free != nullptr) *free = available;
    if (total != nullptr) {
      *total = result == kSuccess ? std::min<uint64_t>(*total, limit) : limit;
    }
    return absl::OkStatus();
  }());
}

// The real call does not reach memory that is mapped by the page.
int headroom_runtime_peer_enabled(const Runtime* runtime, int result,
                                  int peer_device) {
  if (result != kSuccess && result != kErrorPeerAccessAlreadyEnabled) {
    return result;
  }
  int device = 0;
  if (const int error = GetDevice(*runtime, device)) return error;
  has_peers = true;
  const absl::Status granted = [&]() -> absl::Status {
    // With an allocator, this device is among those that a free waits for.
    HEADROOM_RETURN_IF_ERROR(Allocator::Default(device).status());
    HEADROOM_ASSIGN_OR_RETURN(Allocator * peer,
                              Allocator::Default(peer_device));
    return peer->EnablePeerAccess(device);
  }();
  return granted.ok() ? result : Fail(*runtime, granted);
}

void headroom_runtime_reset(const Runtime* runtime) {
  int device = 0;
  if (GetDevice(*runtime, device) != kSuccess) return;
  if (UsesCuda()) runtime->device_synchronize();
  RetireDefaultAllocators(device);
  thread = {};
}
