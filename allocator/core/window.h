// Chooses where to map memory for a block that no free chunk can hold.

#ifndef HEADROOM_ALLOCATOR_CORE_WINDOW_H_
#define HEADROOM_ALLOCATOR_CORE_WINDOW_H_

#include <cstdint>
#include <optional>

#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"

namespace headroom {

// A place for a block that spans part of a vacant chunk and, where that saves
// memory, the free chunks on either side of it.
struct Window {
  Chunk* vacant = nullptr;
  Range block;
  Range gap;  // The whole granules of `vacant` that the block touches.
};

// Finds the window with the smallest gap. It looks beside a fixed number of the
// largest free chunks, so its time does not depend on the size of the heap.
std::optional<Window> FindWindow(const Heap& heap, const Request& request,
                                 uint64_t granularity);

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_CORE_WINDOW_H_
