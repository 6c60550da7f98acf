// The call sites of a recording: its owners, joined where they share a name.

#ifndef HEADROOM_TOOLS_EXPLAIN_EVENTS_SITES_H_
#define HEADROOM_TOOLS_EXPLAIN_EVENTS_SITES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tools/explain/events/phases.h"
#include "tools/model/recording.h"

namespace headroom {

struct Sites {
  std::vector<std::string> names;
  std::vector<uint32_t> of_block;  // Indices into `names`.
  bool are_sizes = true;           // No block that it saw allocated has a name.
};

// Blocks whose owner has no name are told apart by their size.
Sites FindSites(const Recording& recording, const Phases& phases);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_EVENTS_SITES_H_
