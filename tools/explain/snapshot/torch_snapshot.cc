#include "tools/explain/snapshot/torch_snapshot.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "allocator/base/range.h"

namespace headroom {
namespace {

using Action = TorchEvent::Action;

// Events give the size requested, and PyTorch rounds that up.
uint64_t BlockSize(const TorchEvent& event) { return RoundUp(event.size, 512); }

// Expandable segments grow and shrink by the page, so a range can be any part
// of one.
void RemoveRange(uint64_t address, uint64_t size, TorchMemory& memory) {
  const uint64_t end = address + size;
  auto next = memory.segments.upper_bound(address);
  if (next != memory.segments.begin()) {
    const auto [start, segment] = *std::prev(next);
    std::prev(next)->second.size = std::min(segment.size, address - start);
    if (start == address) memory.segments.erase(start);
    if (start + segment.size > end) {
      memory.segments[end] = segment;
      memory.segments[end].size = start + segment.size - end;
    }
  }
  if (end > address) {
    memory.segments.erase(memory.segments.lower_bound(address),
                          memory.segments.lower_bound(end));
  }
}

}  // namespace

uint64_t TorchMemory::LiveBytes() const {
  uint64_t bytes = 0;
  for (const auto& [address, block] : blocks) bytes += block.size;
  return bytes;
}

uint64_t TorchMemory::ReservedBytes() const {
  uint64_t bytes = 0;
  for (const auto& [address, segment] : segments) bytes += segment.size;
  return bytes;
}

TorchMemory TorchSnapshot::MemoryBefore(size_t event) const {
  TorchMemory memory = at_end;
  for (size_t i = events.size(); i-- > event;) {
    const TorchEvent& undone = events[i];
    if (undone.action == Action::kAllocate) {
      memory.blocks.erase(undone.address);
    } else if (undone.action == Action::kFree) {
      memory.blocks[undone.address] = {BlockSize(undone), undone.size,
                                       undone.owner};
    } else if (undone.action == Action::kReserve) {
      RemoveRange(undone.address, undone.size, memory);
    } else if (undone.action == Action::kRelease) {
      memory.segments[undone.address] = {undone.size, undone.stream};
    }
  }
  return memory;
}

Timeline TorchSnapshot::MemoryOverTime() const {
  const TorchMemory start = MemoryBefore(0);
  Timeline::Point now = {.reserved = start.ReservedBytes()};
  for (const auto& [address, block] : start.blocks) now.live += block.requested;
  Timeline timeline;
  timeline.Add(now);
  for (const TorchEvent& event : events) {
    if (event.action == Action::kAllocate) now.live += event.size;
    if (event.action == Action::kFree)
      now.live = ExcessOver(now.live, event.size);
    if (event.action == Action::kReserve) now.reserved += event.size;
    if (event.action == Action::kRelease)
      now.reserved = ExcessOver(now.reserved, event.size);
    timeline.Add(now);
  }
  return timeline;
}

}  // namespace headroom
