// Addresses, ranges of them, and rounding.

#ifndef HEADROOM_ALLOCATOR_BASE_RANGE_H_
#define HEADROOM_ALLOCATOR_BASE_RANGE_H_

#include <algorithm>
#include <cstdint>

namespace headroom {

using Address = uint64_t;

// Every chunk starts and ends on a multiple of this.
inline constexpr uint64_t kQuantum = 256;

// No size inside the allocator exceeds this. Requests are checked against it
// on entry, so that sums of a few sizes cannot wrap.
inline constexpr uint64_t kMaxBytes = uint64_t{1} << 46;

constexpr uint64_t RoundDown(uint64_t value, uint64_t multiple) {
  return value / multiple * multiple;
}

constexpr uint64_t RoundUp(uint64_t value, uint64_t multiple) {
  return RoundDown(value + multiple - 1, multiple);
}

constexpr uint64_t ExcessOver(uint64_t value, uint64_t bound) {
  return value > bound ? value - bound : 0;
}

inline void* ToPointer(Address address) {
  return reinterpret_cast<void*>(address);
}

inline Address ToAddress(const void* pointer) {
  return reinterpret_cast<Address>(pointer);
}

struct Range {
  static constexpr Range Between(Address begin, Address end) {
    return {begin, ExcessOver(end, begin)};
  }

  constexpr Address end() const { return address + size; }
  constexpr bool Contains(Range other) const {
    return address <= other.address && other.end() <= end();
  }
  constexpr Range Intersection(Range other) const {
    return Between(std::max(address, other.address),
                   std::min(end(), other.end()));
  }

  Address address = 0;
  uint64_t size = 0;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BASE_RANGE_H_
