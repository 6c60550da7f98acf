#include "tools/explain/events/sites.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "tools/explain/events/phases.h"
#include "tools/explain/size_names.h"
#include "tools/model/recording.h"

namespace headroom {

Sites FindSites(const Recording& recording, const Phases& phases) {
  Sites sites;
  sites.of_block.reserve(recording.blocks.size());
  absl::flat_hash_map<std::string, uint32_t> by_name;
  // Spares most blocks the cost of a name.
  absl::flat_hash_map<std::pair<const std::string*, uint64_t>, uint32_t>
      by_owner_or_size;
  const std::string backward = NameOf(Phase::kBackward);
  for (size_t i = 0; i < recording.blocks.size(); ++i) {
    const Recording::Block& block = recording.blocks[i];
    const bool by_phase = block.owner == Recording::kNoOwner &&
                          phases.of_block[i] == Phase::kBackward;
    const std::string& name =
        by_phase ? backward : recording.owners[block.owner].name;
    const auto [known, is_new] = by_owner_or_size.try_emplace(
        std::pair(&name, name.empty() ? block.size : 0));
    if (is_new) {
      const auto [named, is_new_name] = by_name.try_emplace(
          name.empty() ? NameForSize(block.size) : name, sites.names.size());
      if (is_new_name) sites.names.push_back(named->first);
      known->second = named->second;
    }
    sites.are_sizes &= name.empty() || block.predates_recording();
    sites.of_block.push_back(known->second);
  }
  return sites;
}

}  // namespace headroom
