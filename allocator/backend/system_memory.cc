#include "allocator/backend/system_memory.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

#include "allocator/backend/memory.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"

namespace headroom {
namespace {

// The file is missing outside a container, and says "max" without a limit.
uint64_t ContainerLimit() {
  uint64_t bytes = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> bytes ? bytes
                                                             : kMaxBytes;
}

uint64_t AvailableRam() {
  std::ifstream meminfo("/proc/meminfo");
  uint64_t kib = 0;
  for (std::string word; meminfo >> word;) {
    if (word == "MemAvailable:" && meminfo >> kib) return kib * kKiB;
  }
  return kMaxBytes;
}

}  // namespace

Memory::Traits SystemMemoryTraits(uint64_t granularity, bool maps_pages) {
  const uint64_t capacity = std::min<uint64_t>(
      sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), ContainerLimit());
  return {.granularity = granularity,
          .capacity = capacity,
          .default_limit =
              RoundDown(std::min(capacity, AvailableRam()) / 2, granularity),
          .maps_pages = maps_pages};
}

}  // namespace headroom
