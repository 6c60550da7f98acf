#include "tests/fake_cuda/address_space.h"

#include <cuda.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/fake_cuda.h"

namespace fake_cuda {
namespace {

bool Granular(Span span) {
  return span.size > 0 && (span.begin | span.size) % kGranularity == 0;
}

// The last entry that starts at or below `address`, or the end.
template <typename Map>
auto Floor(Map& map, uint64_t address) {
  const auto above = map.upper_bound(address);
  return above == map.begin() ? map.end() : std::prev(above);
}

}  // namespace

AddressSpace::AddressSpace(const Machine& machine) : machine_(machine) {
  if (machine.emulate) real_.emplace();
}

CUresult AddressSpace::Reserve(uint64_t size, uint64_t alignment,
                               CUdeviceptr& address) {
  Require(Granular({0, size}), "a reservation is not granular");
  Require(alignment == 0 || std::has_single_bit(alignment),
          "an alignment is not a power of two");
  if (size > machine_.addresses - reserved_addresses_) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  address =
      real_ ? RealMemory::Reserve(size)
            : std::exchange(next_address_, next_address_ + size + kGranularity);
  if (address == 0) return CUDA_ERROR_OUT_OF_MEMORY;
  reservations_[address] = size;
  reserved_addresses_ += size;
  return CUDA_SUCCESS;
}

void AddressSpace::Unreserve(Span span) {
  const auto found = reservations_.find(span.begin);
  Require(found != reservations_.end() && found->second == span.size,
          "a reservation is not freed whole");
  const auto mapping = mappings_.lower_bound(span.begin);
  Require(mapping == mappings_.end() || mapping->first >= span.end(),
          "a reservation is freed while mapped");
  reservations_.erase(found);
  reserved_addresses_ -= span.size;
  if (real_) RealMemory::Unreserve(span);
}

CUresult AddressSpace::Create(int device, uint64_t size, bool rdma,
                              uint64_t& handle) {
  if (device != kHost &&
      (size > machine_.capacity ||
       used_[device] + machine_.unallocatable > machine_.capacity - size)) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  peak_ = std::max(peak_, used_[device] += size);
  handle = std::exchange(
      next_handle_, next_handle_ + RoundUp(size, kGranularity) + kGranularity);
  allocations_[handle] = {.device = device, .size = size, .rdma = rdma};
  if (real_) real_->Create({handle, size});
  return CUDA_SUCCESS;
}

void AddressSpace::Release(uint64_t handle) {
  const auto found = allocations_.find(handle);
  Require(found != allocations_.end() && !found->second.released,
          "an invalid handle is released");
  found->second.released = true;
  Collect(handle);
}

void AddressSpace::Collect(uint64_t handle) {
  const Allocation& allocation = allocations_.at(handle);
  if (!allocation.released || allocation.mappings > 0) return;
  used_[allocation.device] -= allocation.size;
  if (real_) real_->Release({handle, allocation.size});
  allocations_.erase(handle);
}

void AddressSpace::Map(Span span, uint64_t offset, uint64_t handle) {
  const auto allocation = allocations_.find(handle);
  Require(allocation != allocations_.end() && !allocation->second.released,
          "an invalid handle is mapped");
  Require(Granular(span) && offset == 0 && span.size == allocation->second.size,
          "a handle is not mapped whole");
  const auto reservation = Floor(reservations_, span.begin);
  Require(reservation != reservations_.end() &&
              span.end() <= reservation->first + reservation->second,
          "a mapping is outside any reservation");
  const auto other = Floor(mappings_, span.end() - 1);
  Require(other == mappings_.end() ||
              !span.Overlaps({other->first, other->second.size}),
          "mapped addresses are mapped again");
  mappings_[span.begin] = {.size = span.size, .handle = handle};
  ++allocation->second.mappings;
  if (real_) real_->Map(span.begin, {handle, span.size});
}

CUresult AddressSpace::SetAccess(Span span, int device) {
  uint64_t at = span.begin;
  while (at < span.end()) {
    const auto found = mappings_.find(at);
    Require(found != mappings_.end() && !found->second.fixed,
            "access is set on addresses that are not mapped");
    if (!machine_.peer_access &&
        allocations_.at(found->second.handle).device != device) {
      return CUDA_ERROR_INVALID_DEVICE;
    }
    found->second.devices |= uint64_t{1} << device;
    at += found->second.size;
  }
  Require(at == span.end(), "access is set on part of a mapping");
  if (real_) RealMemory::GrantAccess(span);
  return CUDA_SUCCESS;
}

void AddressSpace::Unmap(Span span) {
  const auto found = mappings_.find(span.begin);
  Require(found != mappings_.end() && found->second.size == span.size,
          "what is unmapped is not exactly one mapping");
  const uint64_t handle = found->second.handle;
  mappings_.erase(found);
  if (real_) RealMemory::Unmap(span);
  --allocations_.at(handle).mappings;
  Collect(handle);
}

CUresult AddressSpace::AllocateFixed(int device, uint64_t size,
                                     CUdeviceptr& address) {
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  if (size >> 48 != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  size = RoundUp(size, size < kGranularity / 2 ? 512 : kGranularity);
  uint64_t handle = 0;
  CUresult result = Create(device, size, /*rdma=*/true, handle);
  if (result != CUDA_SUCCESS) return result;
  result = Reserve(RoundUp(size, kGranularity), 0, address);
  if (result == CUDA_SUCCESS) {
    allocations_[handle].mappings = 1;
    mappings_[address] = {
        size, handle, device == kHost ? ~uint64_t{0} : uint64_t{1} << device,
        true};
    if (real_) real_->Map(address, {handle, size});
    if (real_) RealMemory::GrantAccess({address, size});
  }
  Release(handle);
  return result;
}

Span AddressSpace::FixedAt(CUdeviceptr address) const {
  const auto found = mappings_.find(address);
  if (found == mappings_.end() || !found->second.fixed) return {};
  return {address, found->second.size};
}

void AddressSpace::FreeFixed(CUdeviceptr address) {
  Unmap(FixedAt(address));
  Unreserve({address, reservations_.at(address)});
}

CUresult AddressSpace::EnablePeer(int from, int to) {
  if (!machine_.peer_access) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  const uint64_t bit = uint64_t{1} << from;
  return (std::exchange(peers_[to], peers_[to] | bit) & bit) != 0
             ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
             : CUDA_SUCCESS;
}

std::optional<AddressSpace::Backing> AddressSpace::BackingOf(
    uint64_t address) const {
  const auto found = Floor(mappings_, address);
  if (found == mappings_.end()) return std::nullopt;
  const auto& [begin, mapping] = *found;
  if (address >= begin + mapping.size) return std::nullopt;
  const Allocation& allocation = allocations_.at(mapping.handle);
  return Backing{{begin, mapping.size},
                 allocation.device,
                 mapping.fixed,
                 allocation.rdma,
                 allocation.mappings};
}

bool AddressSpace::CanAccess(int device, uint64_t address) const {
  return BackingOf(address) &&
         Admits(Floor(mappings_, address)->second, device);
}

bool AddressSpace::Admits(const Mapping& mapping, int device) const {
  if ((mapping.devices >> device & 1) != 0) return true;
  const auto peers = peers_.find(allocations_.at(mapping.handle).device);
  return mapping.fixed && peers != peers_.end() &&
         (peers->second >> device & 1) != 0;
}

std::vector<Span> AddressSpace::Resolve(Span span, int device) const {
  std::vector<Span> physical;
  for (uint64_t at = span.begin; at < span.end(); at += physical.back().size) {
    const auto found = Floor(mappings_, at);
    Require(found != mappings_.end() && at < found->first + found->second.size,
            "work uses an address that is not mapped");
    const auto& [begin, mapping] = *found;
    Require(Admits(mapping, device),
            "work uses memory that its device has no access to");
    physical.push_back({mapping.handle + at - begin,
                        std::min(span.end(), begin + mapping.size) - at});
  }
  return physical;
}

Holdings AddressSpace::Held() const {
  Holdings held = {.handles = allocations_.size(),
                   .mappings = mappings_.size(),
                   .reservations = reservations_.size(),
                   .addresses = reserved_addresses_};
  for (const auto& [device, bytes] : used_) held.bytes += bytes;
  return held;
}

}  // namespace fake_cuda
