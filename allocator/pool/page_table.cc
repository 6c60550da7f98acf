#include "allocator/pool/page_table.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/memory.h"
#include "allocator/base/locks.h"
#include "allocator/base/prices.h"
#include "allocator/base/range.h"
#include "headroom/status_macros.h"

namespace headroom {

absl::StatusOr<uint64_t> PageTable::AskFreeBytes() {
  HEADROOM_ASSIGN_OR_RETURN(const uint64_t free, memory_.FreeBytes());
  reachable_bytes_ = ledger_.reserved_bytes + free;
  return free;
}

absl::Status PageTable::CheckRoom(uint64_t bytes) {
  if (bytes == 0) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const uint64_t free, AskFreeBytes());
  if (bytes + traits_.free_bytes_error <= free) return absl::OkStatus();
  if (traits_.free_bytes_error == 0) {
    return absl::ResourceExhaustedError("no memory is left");
  }
  if (!traits_.maps_pages) return absl::OkStatus();  // One call will tell.
  Pages probe(1);
  HEADROOM_ASSIGN_OR_RETURN(
      probe.front().page,
      Driver(price::kCreate).CreatePage(RoundUp(bytes, traits_.granularity)));
  if (!Driver(price::Release(bytes)).ReleasePage(probe.front().page).ok()) {
    Count(probe.front().page.size);
    unmapped_.splice(unmapped_.end(), probe);
    ReleaseUnmapped();
  }
  return absl::OkStatus();
}

Arena* PageTable::HomeOf(Address address) const {
  const Hold hold(homes_lock_);
  const auto home = homes_by_end_.upper_bound(address);
  return home != homes_by_end_.end() && home->second.begin <= address
             ? home->second.arena
             : nullptr;
}

void PageTable::AddHome(Range range, Arena& home) {
  const Hold hold(homes_lock_);
  homes_by_end_[range.end()] = {range.address, &home};
}

absl::StatusOr<Range> PageTable::Reserve(uint64_t bytes, Arena& home) {
  HEADROOM_ASSIGN_OR_RETURN(const Address address, Driver().Reserve(bytes));
  const Range range = {address, bytes};
  absl::Cleanup undo = [&] { Unreserve(range); };
  AddHome(range, home);
  std::move(undo).Cancel();
  return range;
}

absl::StatusOr<Range> PageTable::AllocateRegion(uint64_t bytes, Arena& home) {
  HEADROOM_ASSIGN_OR_RETURN(const Address address,
                            Driver(price::kMalloc).AllocateRegion(bytes));
  const Range range = {address, bytes};
  absl::Cleanup undo = [&] {
    Unreserve(range);
    memory_.FreeRegion(range).IgnoreError();
  };
  Pages region = {{.page = {.size = bytes}, .addresses = {address}}};
  AddHome(range, home);
  mappings_[address] = region.begin();
  std::move(undo).Cancel();
  mapped_.splice(mapped_.end(), region);
  Count(bytes);
  annotator_.OnMap(range);
  return range;
}

void PageTable::Unreserve(Range range) {
  {
    const Hold hold(homes_lock_);
    homes_by_end_.erase(range.end());
  }
  if (traits_.maps_pages && !Driver().Unreserve(range).ok()) {
    unreturned_.push_back(range);
  }
}

absl::Status PageTable::MapNewPage(Range range) {
  Pages created(1);
  const auto page = created.begin();
  HEADROOM_ASSIGN_OR_RETURN(page->page,
                            Driver(price::kCreate).CreatePage(range.size));
  Count(range.size);
  unmapped_.splice(unmapped_.end(), created);
  HEADROOM_RETURN_IF_ERROR(Map(range.address, page));
  mapped_.splice(mapped_.end(), unmapped_, page);
  return absl::OkStatus();
}

absl::Status PageTable::MapAgain(Address address, Range source) {
  for (uint64_t done = 0; done < source.size;) {
    const Pages::iterator page = mappings_.at(source.address + done);
    HEADROOM_RETURN_IF_ERROR(Map(address + done, page));
    done += page->page.size;
  }
  ledger_.remapped_bytes += source.size;
  return absl::OkStatus();
}

// What can throw comes before the driver's call.
absl::Status PageTable::Map(Address address, Pages::iterator page) {
  page->addresses.reserve(page->addresses.size() + 1);
  const auto mapping = mappings_.emplace(address, page).first;
  absl::Cleanup undo = [&] { mappings_.erase(mapping); };
  HEADROOM_RETURN_IF_ERROR(
      Driver(price::kMap + price::kSetAccess).Map(address, page->page));
  std::move(undo).Cancel();
  page->addresses.push_back(address);
  annotator_.OnMap({address, page->page.size});
  return absl::OkStatus();
}

absl::Status PageTable::GrantAccess(Range mappings) {
  return Driver().GrantAccess(mappings);
}

bool PageTable::Drop(Range range, bool every_mapping) {
  bool dropped = true;
  while (dropped) {
    const auto first = mappings_.lower_bound(range.address);
    if (first == mappings_.end() || first->first >= range.end()) break;
    // This mapping goes last, so that a repeated call still finds the others.
    const std::vector<Address>& all = first->second->addresses;
    const Address other = all.back() != first->first ? all.back() : all.front();
    dropped = DropMapping(every_mapping ? other : first->first);
  }
  ReleaseUnmapped();
  return dropped;
}

bool PageTable::DropMapping(Address address) {
  const Pages::iterator page = mappings_.at(address);
  const Range range = {address, page->page.size};
  annotator_.OnUnmap(range);
  const absl::Status dropped =
      traits_.maps_pages ? Driver(price::kUnmap).Unmap(range)
                         : Driver(price::Free(range.size)).FreeRegion(range);
  if (!dropped.ok()) return false;
  mappings_.erase(address);
  std::erase(page->addresses, address);
  if (page->addresses.empty()) unmapped_.splice(unmapped_.end(), mapped_, page);
  return true;
}

void PageTable::ReleaseUnmapped() {
  unmapped_.remove_if([&](const PageRecord& record) {
    const Page page = record.page;
    if (traits_.maps_pages &&
        !Driver(price::Release(page.size)).ReleasePage(page).ok()) {
      return false;
    }
    Uncount(page.size);
    return true;
  });
  std::erase_if(unreturned_,
                [&](Range range) { return Driver().Unreserve(range).ok(); });
}

void PageTable::DropAll(const Arena& arena) {
  std::vector<Range> regions;
  {
    const Hold hold(homes_lock_);
    for (const auto& [end, home] : homes_by_end_) {
      if (home.arena != &arena) continue;
      regions.push_back(Range::Between(home.begin, end));
    }
  }
  for (const Range region : regions) {
    if (Unmap(region)) Unreserve(region);
  }
}

// Empty if the address is not mapped.
Range PageTable::MappingAt(Address address) const {
  const auto above = mappings_.upper_bound(address);
  if (above == mappings_.begin()) return {};
  const auto& [begin, page] = *std::prev(above);
  return address < begin + page->page.size ? Range{begin, page->page.size}
                                           : Range();
}

Range PageTable::PagesInside(Range range) const {
  const Range first = MappingAt(range.address);
  const Range last = MappingAt(range.end() - 1);
  return Range::Between(
      first.address == range.address ? first.address : first.end(),
      last.end() == range.end() ? last.end() : last.address);
}

Range PageTable::PagesAround(Range range) const {
  return Range::Between(MappingAt(range.address).address,
                        MappingAt(range.end() - 1).end());
}

bool PageTable::IsMapped(Range range) const {
  for (Address at = range.address; at < range.end(); at = MappingAt(at).end()) {
    if (MappingAt(at).size == 0) return false;
  }
  return true;
}

absl::Status PageTable::EnablePeerAccess(int peer_device) {
  std::vector<Range> mapped;
  mapped.reserve(mappings_.size());
  for (const auto& [address, record] : mappings_) {
    mapped.push_back({address, record->page.size});
  }
  return Driver().EnablePeerAccess(peer_device, mapped);
}

void PageTable::Count(uint64_t bytes) {
  ++ledger_.pages;
  ledger_.reserved_bytes += bytes;
  ledger_.peak_reserved_bytes =
      std::max(ledger_.peak_reserved_bytes, ledger_.reserved_bytes);
}

void PageTable::Uncount(uint64_t bytes) {
  --ledger_.pages;
  ledger_.reserved_bytes -= bytes;
}

}  // namespace headroom
