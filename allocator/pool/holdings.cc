#include "allocator/pool/holdings.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/memory.h"
#include "allocator/base/locks.h"
#include "allocator/base/prices.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/arena.h"
#include "headroom/status_macros.h"

namespace headroom {

Arena* Holdings::HomeOf(Address address) const {
  const Hold hold(homes_lock_);
  const auto home = homes_by_end_.upper_bound(address);
  return home != homes_by_end_.end() && home->second.begin <= address
             ? home->second.arena
             : nullptr;
}

absl::StatusOr<Chunk*> Holdings::ReserveRegion(Arena& arena, Lane lane,
                                               uint64_t bytes) {
  HEADROOM_ASSIGN_OR_RETURN(const Address address, Driver().Reserve(bytes));
  return AddRegion(arena, lane, {address, bytes});
}

absl::StatusOr<Chunk*> Holdings::AllocateRegion(Arena& arena, Lane lane,
                                                uint64_t bytes) {
  HEADROOM_ASSIGN_OR_RETURN(const Address address,
                            Driver(price::kMalloc).AllocateRegion(bytes));
  Count(bytes);
  units_[address] = {.size = bytes};
  annotator_.OnMap({address, bytes});
  return AddRegion(arena, lane, {address, bytes});
}

absl::StatusOr<PageRef> Holdings::CreatePage(uint64_t bytes) {
  HEADROOM_ASSIGN_OR_RETURN(const Page page,
                            Driver(price::kCreate).CreatePage(bytes));
  Count(bytes);
  return PageRef(new Page(page), [this](const Page* unused) {
    unused_pages_.push_back(*unused);
    delete unused;
  });
}

absl::Status Holdings::Map(Address address, PageRef page) {
  HEADROOM_RETURN_IF_ERROR(
      Driver(price::kMap + price::kSetAccess).Map(address, *page));
  annotator_.OnMap({address, page->size});
  units_[address] = {page->size, std::move(page)};
  return absl::OkStatus();
}

absl::Status Holdings::GrantAccess(Range mappings) {
  return Driver().GrantAccess(mappings);
}

std::vector<PageRef> Holdings::PagesIn(Range range) const {
  std::vector<PageRef> pages;
  for (auto unit = units_.lower_bound(range.address);
       unit != units_.end() && unit->first < range.end(); ++unit) {
    pages.push_back(unit->second.page);
  }
  return pages;
}

Range Holdings::WholeUnitsIn(Range range, uint64_t bytes) const {
  Range run;
  for (auto unit = std::make_reverse_iterator(units_.lower_bound(range.end()));
       unit != units_.rend() && unit->first >= range.address &&
       run.size < bytes;
       ++unit) {
    if (unit->first + unit->second.size > range.end()) continue;
    run = {unit->first, run.size + unit->second.size};
  }
  return run;
}

bool Holdings::Drop(Arena& arena, Chunk* claimed) {
  const Range range = claimed->range();
  if (!DropUnits(range)) return false;
  if (!traits_.maps_pages) ForgetRegion(range);
  const Hold hold(arena.lock);
  if (traits_.maps_pages) {
    arena.heap.MakeVacant(claimed);
  } else {
    arena.heap.RemoveRegion(claimed);
  }
  return true;
}

void Holdings::ReleaseUnusedPages() {
  std::erase_if(unused_pages_, [&](Page page) {
    if (!Driver(price::Release(page.size)).ReleasePage(page).ok()) return false;
    Uncount(page.size);
    return true;
  });
}

void Holdings::DropAll(const Arena& arena) {
  std::vector<Range> regions;
  {
    const Hold hold(homes_lock_);
    for (const auto& [end, home] : homes_by_end_) {
      if (home.arena == &arena) {
        regions.push_back(Range::Between(home.begin, end));
      }
    }
  }
  for (const Range region : regions) {
    if (!DropUnits(region)) continue;
    ForgetRegion(region);
    if (traits_.maps_pages) Driver().Unreserve(region).IgnoreError();
  }
  ReleaseUnusedPages();
}

absl::Status Holdings::EnablePeerAccess(int peer_device) {
  std::vector<Range> mapped;
  mapped.reserve(units_.size());
  for (const auto& [address, unit] : units_) {
    mapped.push_back({address, unit.size});
  }
  return Driver().EnablePeerAccess(peer_device, mapped);
}

uint64_t Holdings::BackedBytesIn(Range range) const {
  auto unit = units_.upper_bound(range.address);
  if (unit != units_.begin()) --unit;
  uint64_t bytes = 0;
  for (; unit != units_.end() && unit->first < range.end(); ++unit) {
    bytes += ExcessOver(std::min(unit->first + unit->second.size, range.end()),
                        std::max(unit->first, range.address));
  }
  return bytes;
}

uint64_t Holdings::UnusedBytes() const {
  uint64_t bytes = 0;
  for (const Page& page : unused_pages_) bytes += page.size;
  return bytes;
}

void Holdings::Count(uint64_t bytes) {
  ++ledger_.handles;
  ledger_.reserved_bytes += bytes;
  ledger_.peak_reserved_bytes =
      std::max(ledger_.peak_reserved_bytes, ledger_.reserved_bytes);
}

void Holdings::Uncount(uint64_t bytes) {
  --ledger_.handles;
  ledger_.reserved_bytes -= bytes;
}

Chunk* Holdings::AddRegion(Arena& arena, Lane lane, Range range) {
  {
    const Hold hold(homes_lock_);
    homes_by_end_[range.end()] = {range.address, &arena};
  }
  const Hold hold(arena.lock);
  return arena.heap.AddRegion(range, lane);
}

void Holdings::ForgetRegion(Range range) {
  const Hold hold(homes_lock_);
  homes_by_end_.erase(range.end());
}

bool Holdings::DropUnits(Range range) {
  for (auto unit = units_.lower_bound(range.address);
       unit != units_.end() && unit->first < range.end();
       unit = units_.erase(unit)) {
    const Range whole = {unit->first, unit->second.size};
    annotator_.OnUnmap(whole);
    if (traits_.maps_pages) {
      if (!Driver(price::kUnmap).Unmap(whole).ok()) return false;
    } else {
      if (!Driver(price::Free(whole.size)).FreeRegion(whole).ok()) return false;
      Uncount(whole.size);
    }
  }
  return true;
}

}  // namespace headroom
