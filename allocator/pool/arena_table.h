// Which arena serves which stream.

#ifndef HEADROOM_ALLOCATOR_POOL_ARENA_TABLE_H_
#define HEADROOM_ALLOCATOR_POOL_ARENA_TABLE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/fences.h"
#include "allocator/pool/usage.h"
#include "headroom/stream.h"

namespace headroom {

// Arenas live as long as their pool, and serve one stream after another.
// legacy() and Guess() need no lock. The rest need the pool's mutex.
class ArenaTable {
 public:
  // It is right only if the arena agrees that it serves `id`.
  struct Guessed {
    Arena* arena = nullptr;
    StreamId id = kUnknownStreamId;
  };

  ArenaTable(Fences& fences, UsageMeter& meter);

  Arena& legacy() { return legacy_; }

  // The arena is null if the stream is new or capturing.
  [[gnu::always_inline]] Guessed Guess(Stream stream) {
    if (stream.is_legacy()) return {&legacy_, kLegacyStreamId};
    if (stream.is_none()) return {&streamless_, kNoStreamId};
    Arena* arena =
        by_handle_[HandleSlot(stream)].load(std::memory_order_acquire);
    if (arena != nullptr && arena->attached_handle() == stream.value()) {
      if (!streams_.SurelyNotCapturing(stream)) return {};
      return {arena, arena->id()};
    }
    const StreamId id = streams_.IdUnlessCapturing(stream);
    if (id == kUnknownStreamId) return {};
    return {by_id_[id % kSlots].load(std::memory_order_acquire), id};
  }

  const std::vector<Arena*>& all() const { return all_; }

  // Finds the stream's arena, or gives it one.
  absl::StatusOr<Arena*> Resolve(const StreamState& state);

  absl::Status Attach(const StreamState& state);
  absl::Status Detach(const StreamState& state);
  bool IsAttached(StreamId id) const;
  // The id that the handle had when it last got an arena. If the stream has
  // that id again after a capture, it was the same stream throughout.
  StreamId LastIdOf(Stream stream) const;

 private:
  static constexpr size_t kSlots = 1024;

  static size_t HandleSlot(Stream stream) {
    return stream.value() * 0x9e3779b97f4a7c15 >> 54;
  }

  absl::StatusOr<Arena*> ResolveCapturing(const StreamState& state);
  Arena& FindVacant(bool for_returning_stream);
  Arena& AddArena();

  Streams& streams_;
  Fences& fences_;
  UsageMeter& meter_;
  Arena legacy_{fences_, meter_};
  Arena streamless_{fences_, meter_};  // For Stream::None().
  // Lossy caches of `serving_`, which warm calls read without a lock.
  std::array<std::atomic<Arena*>, kSlots> by_handle_{};
  std::array<std::atomic<Arena*>, kSlots> by_id_{};

  std::vector<std::unique_ptr<Arena>> owned_;
  std::vector<Arena*> all_;
  std::map<StreamId, Arena*> serving_;
  std::map<uintptr_t, StreamId> last_ids_;
  std::set<StreamId> displaced_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_ARENA_TABLE_H_
