// Where addresses and memory come from.

#ifndef HEADROOM_ALLOCATOR_BACKEND_MEMORY_H_
#define HEADROOM_ALLOCATOR_BACKEND_MEMORY_H_

#include <cstdint>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "allocator/base/range.h"

namespace headroom {

// A piece of physical memory. It can only be mapped, moved or released whole.
struct Page {
  uint64_t handle = 0;
  uint64_t size = 0;
};

// The pool makes these calls one at a time. Sizes and addresses are multiples
// of the granularity, and RESOURCE_EXHAUSTED means that there is no room.
class Memory {
 public:
  struct Traits {
    uint64_t granularity = 0;
    uint64_t capacity = 0;
    uint64_t default_limit = 0;
    uint64_t default_reserve = 0;
    bool maps_pages = true;  // If not, only regions are on offer.
    // How far FreeBytes() may overstate. Unless zero, it may understate too.
    uint64_t free_bytes_error = 0;
    // Linux allows a process 65,530 by default.
    uint64_t most_mappings = 32'768;
  };

  // Half of what one H100's driver was reported to manage.
  static constexpr uint64_t kMostMappingsOnGpu = 262'144;

  virtual ~Memory() = default;

  virtual Traits traits() const = 0;
  // What nobody holds. It may be out of date by the time it returns.
  virtual absl::StatusOr<uint64_t> FreeBytes() = 0;

  // Addresses and pages, taken apart and joined by mapping. A page may be
  // mapped twice. A new mapping is unusable until access to it is granted.
  virtual absl::StatusOr<Address> Reserve(uint64_t bytes) = 0;
  virtual absl::Status Unreserve(Range range) = 0;
  virtual absl::StatusOr<Page> CreatePage(uint64_t bytes) = 0;
  virtual absl::Status ReleasePage(Page page) = 0;
  virtual absl::Status Map(Address address, Page page) = 0;
  virtual absl::Status GrantAccess(Range mappings) = 0;
  // No queued work may still touch the mapping.
  virtual absl::Status Unmap(Range mapping) = 0;

  // Addresses and memory in one fixed piece.
  virtual absl::StatusOr<Address> AllocateRegion(uint64_t bytes) = 0;
  virtual absl::Status FreeRegion(Range region) = 0;

  // Opens `mapped`, and all memory taken from now on, to another device.
  virtual absl::Status EnablePeerAccess(int /*peer_device*/,
                                        absl::Span<const Range> /*mapped*/) {
    return absl::OkStatus();
  }
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BACKEND_MEMORY_H_
