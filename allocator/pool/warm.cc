// The warm path for named streams. That of the legacy stream is in pool.h.

#include <cstddef>
#include <optional>

#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/owners.h"
#include "allocator/pool/pool.h"
#include "headroom/stream.h"

namespace headroom {

void* Pool::TryAllocateOnStream(size_t bytes, Stream stream) {
  return arenas_.Guess(stream).Take(
      stream, [&](Heap& heap) { return heap.Allocate(bytes, current_tag); });
}

void* Pool::TryAllocateForTextures(size_t bytes) {
  if (Detoured() || bytes - 1 >= kMaxBytes) return nullptr;
  return arenas_.Guess(Stream::None()).Take(Stream::None(), [&](Heap& heap) {
    return heap.Allocate(bytes, current_tag, kTextureAlignment);
  });
}

void* Pool::TryPlace(const Request& request, Stream stream) {
  return (stream.is_legacy() ? arenas_.Legacy() : arenas_.Guess(stream))
      .Take(stream,
            [&](Heap& heap) { return heap.Place(request, request.lane(), 1); });
}

std::optional<Stream> Pool::StreamOf(const void* pointer, Arena*& hint) {
  const auto look_in = [&](Arena* arena) -> std::optional<Stream> {
    if (arena == nullptr) return std::nullopt;
    const Hold hold(arena->lock);
    const Chunk* chunk = arena->heap.FindLive(ToAddress(pointer));
    if (chunk == nullptr) return std::nullopt;
    return Stream::FromValue(chunk->stream);
  };
  if (forked()) return std::nullopt;
  if (const std::optional<Stream> stream = look_in(hint)) return stream;
  return look_in(hint = holdings_.HomeOf(ToAddress(pointer)));
}

bool Pool::TryFreeOnStream(Address address, Stream stream) {
  const auto [arena, id] = arenas_.Guess(stream);
  return arena != nullptr && TryFreeInto(*arena, id, address);
}

bool Pool::TryFreeInto(Arena& arena, StreamId id, Address address) {
  {
    const Hold hold(arena.lock);
    if (arena.is_attached()) return arena.id == id && arena.heap.Free(address);
    if (arena.warm_id != id || arena.heap.FindLive(address) == nullptr) {
      return false;
    }
    ++arena.recording;
  }
  // The stream may be destroyed the moment this call returns, so its tail is
  // marked now, before anyone can find the chunk.
  const bool recorded =
      backend_.streams->Record(arena.event, arena.stream).ok();
  const Hold hold(arena.lock);
  --arena.recording;
  return recorded && arena.heap.Free(address);
}

}  // namespace headroom
