// The CUDA driver as the peers see it: it counts bytes, and charges for calls.

#ifndef HEADROOM_TOOLS_COMPARE_PEERS_MODEL_DRIVER_H_
#define HEADROOM_TOOLS_COMPARE_PEERS_MODEL_DRIVER_H_

#include <cstdint>
#include <optional>
#include <utility>

#include "allocator/base/prices.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/compare/contender.h"

namespace headroom {

class ModelDriver {
 public:
  static constexpr uint64_t kPage = 2 * kMiB;

  explicit ModelDriver(uint64_t capacity) : capacity_(capacity) {}

  // What cudaMalloc takes. It packs small blocks, here without any gaps.
  static uint64_t Footprint(uint64_t bytes) {
    return bytes < kMiB ? RoundUp(bytes, 512) : RoundUp(bytes, kPage);
  }

  uint64_t capacity() const { return capacity_; }
  uint64_t used() const { return used_; }
  DriverBill bill() const { return bill_; }

  // Addresses rise and are not used again. Best fit breaks its ties by them.
  Address Reserve(uint64_t bytes) {
    return std::exchange(next_address_, next_address_ + bytes);
  }

  std::optional<Address> Malloc(uint64_t bytes) {
    if (Footprint(bytes) > capacity_ - used_) {
      bill_.microseconds += price::kCreate;
      return std::nullopt;
    }
    used_ += Footprint(bytes);
    bill_.microseconds += price::kMalloc;
    return Reserve(bytes);
  }

  // cudaFree waits for the whole device.
  void Free(uint64_t bytes) {
    used_ -= Footprint(bytes);
    bill_.microseconds += price::Free(Footprint(bytes));
    ++bill_.synchronizations;
  }

  // All or none: if one is refused, those before it are released again.
  bool MapPages(uint64_t count, uint64_t page) {
    if (const uint64_t room = (capacity_ - used_) / page; room < count) {
      Charge(room, price::kCreate + price::Release(page));
      Charge(1, price::kCreate);
      return false;
    }
    used_ += count * page;
    Charge(count, price::kCreate + price::kMap + price::kSetAccess);
    return true;
  }

  // It is only safe once the work that used the pages has finished.
  void UnmapPages(uint64_t count, uint64_t page) {
    used_ -= count * page;
    Charge(count, price::kUnmap + price::Release(page));
    ++bill_.synchronizations;
  }

 private:
  void Charge(uint64_t count, double each) {
    bill_.microseconds += static_cast<double>(count) * each;
  }

  uint64_t capacity_;
  uint64_t used_ = 0;
  Address next_address_ = 0;
  DriverBill bill_;
};

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMPARE_PEERS_MODEL_DRIVER_H_
