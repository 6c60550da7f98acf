#include "allocator/interop/default_allocators.h"

#include <array>
#include <atomic>
#include <cstddef>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/backend/backend.h"
#include "allocator/base/range.h"
#include "allocator/pool/warm_path.h"
#include "headroom/allocator.h"
#include "headroom/options.h"
#include "headroom/snapshot.h"
#include "headroom/status_macros.h"

namespace headroom {

constinit std::array<std::atomic<WarmPath*>, kMaxDevices + 1> default_pools{};

namespace {

constexpr size_t kPinnedSlot = kMaxDevices;

// Never destroyed, so that static destructors can still free their blocks.
constinit std::array<std::atomic<Allocator*>, kMaxDevices + 1> allocators{};
constinit std::atomic<bool> several_devices = false;
constinit std::mutex creation_mutex;

// By slot, oldest first. Callers may still hold pointers to these.
std::vector<Allocator*>& Retired(size_t slot) {
  static auto* const retired =
      new std::array<std::vector<Allocator*>, kMaxDevices + 1>;
  return (*retired)[slot];
}

absl::StatusOr<Allocator*> CreateDefault(int device) {
  const std::scoped_lock lock(creation_mutex);
  HEADROOM_ASSIGN_OR_RETURN(Options options, Options::FromEnvironment());
  const bool cuda = NeedsCuda(options.backend);
  if (device == kCurrentDevice) device = cuda ? CurrentCudaDevice() : 0;
  if (device < 0 || std::cmp_greater_equal(device, kMaxDevices)) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no device ", device));
  }
  if (allocators[device] == nullptr) {
    const std::vector<Allocator*>& predecessors = Retired(device);
    options.device = device;
    if (!predecessors.empty()) options.record.clear();
    HEADROOM_ASSIGN_OR_RETURN(auto allocator, Allocator::Create(options));
    WarmPath& pool = WarmPathOf(*allocator);
    if (!predecessors.empty()) HandOverTrace(*predecessors.back(), *allocator);
    several_devices = cuda && CudaDeviceCount() > 1;
    default_pools[device + 1] = &pool;
    if (!several_devices) default_pools[0] = &pool;
    allocators[device] = allocator.release();
  }
  return allocators[device].load();
}

void FreeEverything(Allocator& allocator) {
  for (const Snapshot::Region& region : allocator.TakeSnapshot().regions) {
    for (const Snapshot::Chunk& chunk : region.chunks) {
      if (chunk.state != Snapshot::State::kLive) continue;
      allocator.FreeFinished(ToPointer(chunk.address)).IgnoreError();
    }
  }
  allocator.SynchronizeDevice().IgnoreError();
  allocator.Trim().IgnoreError();
}

}  // namespace

absl::StatusOr<Allocator*> Allocator::Default(int device) {
  int resolved = device;
  if (device == kCurrentDevice) {
    // That flag is set before any allocator is, so it is read after one.
    Allocator* first = allocators[0];
    if (!several_devices)
      return first != nullptr ? first : CreateDefault(device);
    resolved = CurrentCudaDevice();
  }
  if (resolved >= 0 && std::cmp_less(resolved, kMaxDevices)) {
    Allocator* allocator = allocators[resolved];
    if (allocator != nullptr) return allocator;
  }
  return CreateDefault(device);
}

absl::StatusOr<Allocator*> DefaultPinnedAllocator() {
  if (allocators[kPinnedSlot] != nullptr) return allocators[kPinnedSlot].load();
  const std::scoped_lock lock(creation_mutex);
  if (allocators[kPinnedSlot] == nullptr) {
    // The limit, the trace and the dump are about the device's memory.
    HEADROOM_ASSIGN_OR_RETURN(const Options given, Options::FromEnvironment());
    HEADROOM_ASSIGN_OR_RETURN(
        auto allocator, Allocator::Create({.backend = NeedsCuda(given.backend)
                                                          ? BackendKind::kPinned
                                                          : BackendKind::kHost,
                                           .limit = kMaxBytes,
                                           .leak_report = given.leak_report,
                                           .annotate = given.annotate}));
    allocators[kPinnedSlot] = allocator.release();
  }
  return allocators[kPinnedSlot].load();
}

Allocator* DefaultPinnedAllocatorIfAny() { return allocators[kPinnedSlot]; }

Allocator* DefaultAllocatorOf(const void* pointer) {
  for (Allocator* allocator : allocators) {
    if (allocator != nullptr && WarmPathOf(*allocator).Contains(pointer)) {
      return allocator;
    }
  }
  return nullptr;
}

std::optional<Stream> TryFreeOnOwnStream(void* pointer) {
  // A thread's next block is nearly always where its last one was.
  static constinit thread_local struct {
    WarmPath* pool = nullptr;
    Arena* arena = nullptr;
    bool legacy = false;
  } last [[gnu::tls_model("initial-exec")]];
  if (last.legacy && last.pool->TryFreeLegacyBlock(pointer))
    return std::nullopt;

  std::optional<Stream> stream;
  if (last.pool != nullptr) stream = last.pool->StreamOf(pointer, last.arena);
  if (Allocator* owner = stream ? nullptr : DefaultAllocatorOf(pointer)) {
    last = {&WarmPathOf(*owner)};
    stream = last.pool->StreamOf(pointer, last.arena);
  }
  if (!stream) return Stream::Legacy();
  last.legacy = stream->is_legacy();
  if (stream->is_per_thread() || !last.pool->TryFree(pointer, *stream))
    return stream;
  return std::nullopt;
}

void ForEachDefaultAllocator(absl::FunctionRef<void(Allocator&)> visit) {
  for (Allocator* allocator : allocators) {
    if (allocator != nullptr) visit(*allocator);
  }
}

void RetireDefaultAllocators(int device) {
  const std::scoped_lock lock(creation_mutex);
  for (size_t slot = 0; slot < allocators.size(); ++slot) {
    Allocator* allocator = allocators[slot];
    if (allocator == nullptr || allocator->options().device != device) continue;
    FreeEverything(*allocator);
    Retired(slot).push_back(allocators[slot].exchange(nullptr));
    for (std::atomic<WarmPath*>& pool : default_pools) {
      if (pool == &WarmPathOf(*allocator)) pool = nullptr;
    }
  }
}

}  // namespace headroom
