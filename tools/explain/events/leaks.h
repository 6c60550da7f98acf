// Call sites that hold more after every step.

#ifndef HEADROOM_TOOLS_EXPLAIN_EVENTS_LEAKS_H_
#define HEADROOM_TOOLS_EXPLAIN_EVENTS_LEAKS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tools/explain/events/sites.h"
#include "tools/model/recording.h"

namespace headroom {

struct Leak {
  std::string name;
  uint64_t bytes_per_step = 0;
  uint64_t steps = 0;  // For how many it has grown.
};

// Fastest first. Linear in the events.
std::vector<Leak> FindLeaks(const Recording& recording, const Sites& sites,
                            std::vector<Moment> steps);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_EVENTS_LEAKS_H_
