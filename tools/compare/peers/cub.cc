// CUB's caching allocator, which keeps a few small blocks and passes the rest
// to the driver; and the driver alone.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "headroom/bytes.h"
#include "tools/compare/contender.h"
#include "tools/compare/peers/model_driver.h"
#include "tools/compare/peers/peers.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

class CudaMalloc : public Contender {
 public:
  CudaMalloc(const Script&, uint64_t device_bytes) : driver_(device_bytes) {}

  bool Allocate(const Script::Call& call) override {
    return driver_.Malloc(call.bytes).has_value();
  }
  void Free(const Script::Call& call) override { driver_.Free(call.bytes); }

  Holdings holdings() const override {
    return {driver_.used(), driver_.used()};
  }
  uint64_t LargestFreePiece() const override { return 0; }
  DriverBill bill() const final { return driver_.bill(); }

 protected:
  ModelDriver& driver() { return driver_; }

 private:
  ModelDriver driver_;
};

class Cub final : public CudaMalloc {
 public:
  using CudaMalloc::CudaMalloc;

  bool Allocate(const Script::Call& call) override {
    const size_t bin = BinFor(call.bytes);
    if (bin < kBins.size() && cached_[bin] > 0) {
      --cached_[bin];
      cached_bytes_ -= kBins[bin];
      return true;
    }
    const uint64_t size = bin < kBins.size() ? kBins[bin] : call.bytes;
    if (driver().Malloc(size)) return true;
    EmptyCache();
    return driver().Malloc(size).has_value();
  }

  void Free(const Script::Call& call) override {
    const size_t bin = BinFor(call.bytes);
    if (bin == kBins.size()) return driver().Free(call.bytes);
    if (cached_bytes_ + kBins[bin] >= kCacheBound)
      return driver().Free(kBins[bin]);
    ++cached_[bin];
    cached_bytes_ += kBins[bin];
  }

  Holdings holdings() const override {
    const uint64_t reserved = CudaMalloc::holdings().reserved;
    return {reserved, reserved - cached_bytes_};
  }

 private:
  // The powers of 8 from the third to the seventh.
  static constexpr std::array<uint64_t, 5> kBins = {512, 4 * kKiB, 32 * kKiB,
                                                    256 * kKiB, 2 * kMiB};
  static constexpr uint64_t kCacheBound = 3 * kBins.back();

  // One past the last for a block that is too large to cache.
  static size_t BinFor(uint64_t bytes) {
    return std::ranges::lower_bound(kBins, bytes) - kBins.begin();
  }

  void EmptyCache() {
    for (size_t bin = 0; bin < kBins.size(); ++bin) {
      for (; cached_[bin] > 0; --cached_[bin]) driver().Free(kBins[bin]);
    }
    cached_bytes_ = 0;
  }

  std::array<uint64_t, kBins.size()> cached_ = {};  // Blocks in each bin.
  uint64_t cached_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Contender> ModelCub(const Script& script,
                                    uint64_t device_bytes) {
  return std::make_unique<Cub>(script, device_bytes);
}

std::unique_ptr<Contender> ModelCudaMalloc(const Script& script,
                                           uint64_t device_bytes) {
  return std::make_unique<CudaMalloc>(script, device_bytes);
}

}  // namespace headroom
