#include "allocator/pool/usage.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "allocator/base/locks.h"
#include "allocator/core/chunk.h"

namespace headroom {

void UsageMeter::Watch(Accounts& accounts, SpinLock& lock) {
  const Hold hold(lock_);
  arenas_.emplace_back(&accounts, &lock);
}

void UsageMeter::Expect(OwnerId owner) {
  const Hold hold(lock_);
  if (owner >= by_owner_.size()) by_owner_.resize(owner + 1);
}

void UsageMeter::Note(OwnerId owner, Accounts::Rise rise) {
  const Hold hold(lock_);
  Raise(kTotal, rise.total);
  Raise(owner, rise.owner);
}

void UsageMeter::Raise(size_t account, uint64_t rise) {
  Peak& peak = PeakOf(account);
  uint64_t lowest = peak.bytes;
  if (account == kTotal && !further_peaks_.empty()) {
    lowest = std::min(lowest, *further_peaks_.back());
  }
  peak.bound += rise;
  if (peak.bound > lowest) Recount(account);
}

UsageMeter::Usage UsageMeter::Recount(size_t account) {
  Usage usage;
  for (const auto& [accounts, lock] : arenas_) {
    const Hold hold(*lock);
    if (account != kTotal && account >= accounts->by_owner.size()) continue;
    Account& part =
        account == kTotal ? accounts->total : accounts->by_owner[account];
    usage.bytes += part.high_water = part.bytes;
    usage.blocks += part.blocks;
  }
  Peak& peak = PeakOf(account);
  peak = {std::max(peak.bytes, usage.bytes), usage.bytes};
  usage.peak_bytes = peak.bytes;
  if (account == kTotal) {
    for (uint64_t* further : further_peaks_) {
      *further = std::max(*further, usage.bytes);
    }
  }
  return usage;
}

uint64_t UsageMeter::peak_bytes() {
  const Hold hold(lock_);
  return total_.bytes;
}

std::vector<UsageMeter::Usage> UsageMeter::ByOwner() {
  const Hold hold(lock_);
  std::vector<Usage> usage(by_owner_.size());
  for (size_t owner = 0; owner < usage.size(); ++owner) {
    if (by_owner_[owner].bytes > 0) usage[owner] = Recount(owner);
  }
  return usage;
}

void UsageMeter::ResetPeaks() {
  const Hold hold(lock_);
  total_.bytes = Recount(kTotal).bytes;
  for (size_t owner = 0; owner < by_owner_.size(); ++owner) {
    Peak& peak = by_owner_[owner];
    peak.bytes = peak.bound > 0 ? Recount(owner).bytes : 0;
  }
}

uint64_t UsageMeter::StartPeak(uint64_t& peak) {
  const Hold hold(lock_);
  peak = Recount(kTotal).bytes;
  further_peaks_.push_back(&peak);
  return peak;
}

uint64_t UsageMeter::ReadPeak(const uint64_t& peak) {
  const Hold hold(lock_);
  return peak;
}

void UsageMeter::EndPeak(uint64_t& peak) {
  const Hold hold(lock_);
  std::erase(further_peaks_, &peak);
}

}  // namespace headroom
