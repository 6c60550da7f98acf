#include "tools/compare/size_search.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <stdexcept>
#include <utility>

#include "allocator/base/range.h"
#include "tools/compare/contender.h"
#include "tools/compare/trial.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

constexpr uint64_t kProbesBelow = 64;

bool Completed(const std::pair<const uint64_t, bool>& size) {
  return size.second;
}

}  // namespace

SizeSearch::SizeSearch(const Script& script, ContenderFactory make)
    : script_(script), make_(make) {
  const uint64_t floor = RoundUp(script.peak_live_bytes, kStep);
  uint64_t fails = floor - kStep;
  tried_[fails] = false;
  uint64_t size = floor;
  for (uint64_t stride = RoundDown(floor / 16, kStep) + kStep; !Completes(size);
       stride *= 2) {
    fails = size;
    size += stride;
  }
  Bisect(fails, size);
}

void SizeSearch::SearchDownwards() {
  if (WastesLittle()) return;
  const uint64_t floor = RoundUp(script_.peak_live_bytes, kStep);
  const uint64_t size = smallest();
  for (uint64_t probe = kProbesBelow; probe > 0; --probe) {
    const uint64_t below = (size - floor) * probe / (kProbesBelow + 1);
    if (Completes(size - RoundDown(below, kStep))) break;
  }
  SettleSmallest();
}

bool SizeSearch::Completes(uint64_t bytes) {
  if (bytes > kMaxBytes) {
    throw std::runtime_error("the trace fits no device of up to 64 TiB");
  }
  if (const auto known = tried_.find(bytes); known != tried_.end()) {
    return known->second;
  }
  return tried_[bytes] = Play(script_.calls, *make_(script_, bytes)) == nullptr;
}

void SizeSearch::SearchUpwards() {
  // A short script is cheap to play, so its sample can be denser.
  const uint64_t probes =
      WastesLittle()
          ? 16
          : std::clamp<uint64_t>(4'000'000 / script_.calls.size(), 40, 160);
  const uint64_t reach = smallest() / 4;
  const uint64_t stride = RoundUp(reach / probes, kStep);
  for (uint64_t size = smallest(); size < held_from() + reach;) {
    for (size += stride; !Completes(size);) size += stride;
  }
}

void SizeSearch::Include(uint64_t bytes) {
  if (bytes < script_.peak_live_bytes) return;
  if (Completes(bytes)) return SettleSmallest();
  while (!Completes(bytes)) bytes = RoundUp(bytes + bytes / 64 + 1, kStep);
  SearchUpwards();
}

uint64_t SizeSearch::smallest() const {
  return std::ranges::find_if(tried_, Completed)->first;
}

uint64_t SizeSearch::held_from() const {
  return std::find_if_not(tried_.rbegin(), tried_.rend(), Completed)
      .base()
      ->first;
}

// Within half a percent of the peak, there is little left to find.
bool SizeSearch::WastesLittle() const {
  const uint64_t floor = RoundUp(script_.peak_live_bytes, kStep);
  return smallest() <= floor + floor / 200;
}

void SizeSearch::Bisect(uint64_t fails, uint64_t completes) {
  while (completes - fails > kStep) {
    const uint64_t middle =
        RoundDown(std::max(fails + kStep, (fails + completes) / 2), kStep);
    (Completes(middle) ? completes : fails) = middle;
  }
}

void SizeSearch::SettleSmallest() {
  const auto lowest = std::ranges::find_if(tried_, Completed);
  Bisect(std::prev(lowest)->first, lowest->first);
}

}  // namespace headroom
