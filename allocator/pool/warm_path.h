// The calls that need no more than an arena's lock. This is also all that
// allocator/interop sees of a pool.

#ifndef HEADROOM_ALLOCATOR_POOL_WARM_PATH_H_
#define HEADROOM_ALLOCATOR_POOL_WARM_PATH_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "allocator/backend/streams.h"
#include "allocator/base/range.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/call_stack.h"
#include "allocator/pool/owners.h"
#include "allocator/pool/page_table.h"
#include "headroom/allocator.h"
#include "headroom/stream.h"

namespace headroom {

// cudaMalloc promises 256, but textures need the 512 that it really gives.
inline constexpr size_t kTextureAlignment = 512;

// Thread-safe. Null or false means only "use the full call".
class WarmPath {
 public:
  // Reasons for which every call must take the full path.
  enum Detour : uint32_t {
    kObserved = 1,   // A trace, stacks or annotations are on.
    kInjecting = 2,  // A failure is scheduled.
    kOverLimit = 4,  // The limit was cut to below the reserved bytes.
    kLost = 8,       // The backend is unusable.
    kForked = 16,
    kAfterRefusal = 32,  // A watch waits to see whether its thread carries on.
  };

  WarmPath(ArenaTable& arenas, const PageTable& pages)
      : legacy_(arenas.legacy()), arenas_(arenas), pages_(pages) {}

  bool Detoured(uint32_t reasons = ~0U) const {
    return (detours_.load(std::memory_order_relaxed) & reasons) != 0;
  }
  void SetDetour(Detour reason, bool on) {
    on ? detours_ |= reason : detours_ &= ~reason;
  }

  [[gnu::always_inline]] void* TryAllocate(size_t bytes, Stream stream) {
    if (Detoured() || bytes - 1 >= kMaxBytes) [[unlikely]] {
      return nullptr;
    }
    if (!stream.is_legacy()) return TryAllocateOnStream(bytes, stream);
    return Take({&legacy_, kLegacyStreamId}, bytes, stream, kQuantum);
  }
  [[gnu::always_inline]] bool TryFree(void* pointer, Stream stream) {
    if (Detoured()) [[unlikely]] {
      return false;
    }
    return stream.is_legacy() ? legacy_.Free(ToAddress(pointer))
                              : TryFreeOnStream(ToAddress(pointer), stream);
  }
  // On Stream::None(), and aligned as cudaMalloc's blocks are.
  void* TryAllocateForTextures(size_t bytes);
  // Succeeds only for a block that was allocated on the legacy stream.
  [[gnu::always_inline]] bool TryFreeLegacyBlock(void* pointer) {
    return !Detoured() && legacy_.FreeLegacyBlock(ToAddress(pointer));
  }
  // With any alignment, and whatever the detours.
  void* TryPlace(const Request& request, Stream stream);

  // Whether the address is one of the pool's, in a live block or not.
  bool Contains(const void* pointer) const {
    return !Detoured(kForked) && pages_.HomeOf(ToAddress(pointer)) != nullptr;
  }
  // The stream that a live block was allocated on. `hint` starts out null, and
  // is kept between calls to save a search.
  std::optional<Stream> StreamOf(const void* pointer, Arena*& hint) const;

 private:
  [[gnu::always_inline]] static void* Take(ArenaTable::Guessed guess,
                                           size_t bytes, Stream stream,
                                           uint64_t unit) {
    if (guess.arena == nullptr) return nullptr;
    const OwnerId owner = current_tag;
    return guess.arena->TryAllocate(guess.id, stream, owner, [&](Heap& heap) {
      return heap.Allocate(bytes, owner, unit);
    });
  }
  void* TryAllocateOnStream(size_t bytes, Stream stream);
  bool TryFreeOnStream(Address address, Stream stream);

  std::atomic<uint32_t> detours_ = 0;
  Arena& legacy_;
  ArenaTable& arenas_;
  const PageTable& pages_;
};

WarmPath& WarmPathOf(Allocator& allocator);
// Has one allocator carry on the trace of another. Neither may be in use.
void HandOverTrace(Allocator& from, Allocator& to);

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_WARM_PATH_H_
