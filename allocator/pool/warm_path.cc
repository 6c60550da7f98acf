#include "allocator/pool/warm_path.h"

#include <cstddef>
#include <optional>

namespace headroom {

[[gnu::flatten]] void* WarmPath::TryAllocateOnStream(size_t bytes,
                                                     Stream stream) {
  return Take(arenas_.Guess(stream), bytes, stream, kQuantum);
}

[[gnu::flatten]] void* WarmPath::TryAllocateForTextures(size_t bytes) {
  if (Detoured() || bytes - 1 >= kMaxBytes) return nullptr;
  return Take(arenas_.Guess(Stream::None()), bytes, Stream::None(),
              kTextureAlignment);
}

void* WarmPath::TryPlace(const Request& request, Stream stream) {
  const auto [arena, id] = arenas_.Guess(stream);
  if (arena == nullptr) return nullptr;
  return arena->TryAllocate(id, stream, request.owner, [&](Heap& heap) {
    return heap.Place(request, request.lane(), /*patience=*/1);
  });
}

bool WarmPath::TryFreeOnStream(Address address, Stream stream) {
  const auto [arena, id] = arenas_.Guess(stream);
  return arena != nullptr && arena->FreeOnStream(id, address);
}

std::optional<Stream> WarmPath::StreamOf(const void* pointer,
                                         Arena*& hint) const {
  if (Detoured(kForked)) return std::nullopt;
  const Address address = ToAddress(pointer);
  std::optional<Arena::Block> block;
  if (hint != nullptr) block = hint->Find(address);
  if (!block) hint = pages_.HomeOf(address);
  if (!block && hint != nullptr) block = hint->Find(address);
  return block ? std::optional(block->stream) : std::nullopt;
}

}  // namespace headroom
