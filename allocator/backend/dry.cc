// Addresses with no memory behind them, on a device as large as the limit.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/backend.h"
#include "allocator/backend/memory.h"
#include "allocator/backend/streams.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "headroom/options.h"

namespace headroom {
namespace {

class DryMemory final : public Memory {
 public:
  DryMemory(uint64_t capacity, bool maps_pages)
      : capacity_(capacity), maps_pages_(maps_pages) {}

  Traits traits() const override {
    return {.granularity = kGranularity,
            .capacity = capacity_,
            .default_limit = capacity_,
            .maps_pages = maps_pages_,
            .most_mappings = kMostMappingsOnGpu};
  }
  absl::StatusOr<uint64_t> FreeBytes() override {
    return ExcessOver(capacity_, used_);
  }

  absl::StatusOr<Address> Reserve(uint64_t bytes) override {
    if (next_address_ > kLastAddress) {
      return absl::ResourceExhaustedError("no addresses are left");
    }
    return std::exchange(next_address_, next_address_ + bytes + kGranularity);
  }
  absl::Status Unreserve(Range) override { return absl::OkStatus(); }

  absl::StatusOr<Page> CreatePage(uint64_t bytes) override {
    used_ += bytes;
    return Page{.size = bytes};
  }
  absl::Status ReleasePage(Page page) override {
    used_ -= page.size;
    return absl::OkStatus();
  }
  absl::Status Map(Address, Page) override { return absl::OkStatus(); }
  absl::Status GrantAccess(Range) override { return absl::OkStatus(); }
  absl::Status Unmap(Range) override { return absl::OkStatus(); }

  absl::StatusOr<Address> AllocateRegion(uint64_t bytes) override {
    absl::StatusOr<Address> address = Reserve(bytes);
    if (address.ok()) used_ += bytes;
    return address;
  }
  absl::Status FreeRegion(Range region) override {
    return ReleasePage({.size = region.size});
  }

 private:
  static constexpr uint64_t kGranularity = 2 * kMiB;  // As on a GPU.
  static constexpr Address kLastAddress = Address{1} << 62;

  const uint64_t capacity_;
  const bool maps_pages_;
  uint64_t used_ = 0;
  Address next_address_ = Address{1} << 40;
};

}  // namespace

Backend OpenDryBackend(const Options& options) {
  return {
      std::make_unique<DryMemory>(
          std::min(options.limit.value_or(kMaxBytes), kMaxBytes), options.vmm),
      std::make_unique<Streams>()};
}

}  // namespace headroom
