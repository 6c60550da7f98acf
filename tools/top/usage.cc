#include "tools/top/usage.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <tuple>
#include <vector>

#include "allocator/base/range.h"
#include "headroom/out_of_memory.h"
#include "tools/model/owner_name.h"
#include "tools/model/read/rmm_csv.h"

namespace headroom {

void Usage::Add(const RmmCsv::Row& row) {
  using Action = RmmCsv::Row::Action;
  ++events_;
  if (row.action == Action::kFailure) {
    ++failures_;
    last_failure_ = {row.bytes, in_use_, WithoutLibraryCalls(row.owner)};
    return;
  }
  Free(row.pointer);
  if (row.action == Action::kFree || row.bytes == 0) return;
  OwnerUsage& owner = owners_[WithoutLibraryCalls(row.owner)];
  owner.bytes += row.bytes;
  ++owner.blocks;
  live_[row.pointer] = {row.bytes, &owner};
  in_use_ += row.bytes;
  peak_ = std::max(peak_, in_use_);
}

void Usage::Free(Address address) {
  const auto block = live_.extract(address);
  if (!block) return;
  const auto [bytes, owner] = block.mapped();
  in_use_ -= bytes;
  owner->bytes -= bytes;
  --owner->blocks;
}

std::vector<OwnerUsage> Usage::LargestOwners(size_t count) const {
  std::vector<OwnerUsage> owners;
  for (const auto& [name, owner] : owners_) {
    if (owner.blocks > 0) owners.push_back({name, owner.bytes, owner.blocks});
  }
  std::ranges::sort(owners, [](const OwnerUsage& a, const OwnerUsage& b) {
    return std::tie(b.bytes, a.name) < std::tie(a.bytes, b.name);
  });
  owners.resize(std::min(count, owners.size()));
  return owners;
}

}  // namespace headroom
