// The allocators that the C interface, the cudaMalloc replacement and the
// adapters share: one per device, and one of pinned host memory.

#ifndef HEADROOM_ALLOCATOR_INTEROP_DEFAULT_ALLOCATORS_H_
#define HEADROOM_ALLOCATOR_INTEROP_DEFAULT_ALLOCATORS_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "allocator/pool/warm_path.h"
#include "headroom/allocator.h"

namespace headroom {

inline constexpr size_t kMaxDevices = 64;

// Slot d + 1 is the pool of device d. Slot 0 serves kCurrentDevice where that
// can only mean one device.
extern constinit std::array<std::atomic<WarmPath*>, kMaxDevices + 1>
    default_pools [[gnu::visibility("hidden")]];

// Null if that would take more than a load.
inline WarmPath* ReadyDefaultPool(int device) {
  const size_t slot = static_cast<unsigned>(device) + 1U;
  return slot < default_pools.size()
             ? default_pools[slot].load(std::memory_order_acquire)
             : nullptr;
}

absl::StatusOr<Allocator*> DefaultPinnedAllocator();
Allocator* DefaultPinnedAllocatorIfAny();

// The default allocator whose addresses include `pointer`, or null.
Allocator* DefaultAllocatorOf(const void* pointer);

// For hosts that free by pointer alone. Frees the block if that is quick, and
// returns nothing. Otherwise returns the stream that it was allocated on, or
// the legacy one if it is no live block. A per-thread stream is always
// returned, since it may be another thread's.
std::optional<Stream> TryFreeOnOwnStream(void* pointer);

// Visits those that exist, the pinned one last.
void ForEachDefaultAllocator(absl::FunctionRef<void(Allocator&)> visit);

// Ahead of a reset of an idle device: frees all blocks of its default
// allocators and has the next call start new ones. No other thread may be using
// them.
void RetireDefaultAllocators(int device);

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_INTEROP_DEFAULT_ALLOCATORS_H_
