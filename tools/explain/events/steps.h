// The steps of a run: the turns of its outermost loop.

#ifndef HEADROOM_TOOLS_EXPLAIN_EVENTS_STEPS_H_
#define HEADROOM_TOOLS_EXPLAIN_EVENTS_STEPS_H_

#include <vector>

#include "tools/explain/events/phases.h"
#include "tools/explain/events/sites.h"
#include "tools/model/recording.h"

namespace headroom {

// The same point of each step, in order. Empty if nothing repeats.
std::vector<Moment> FindSteps(const Recording& recording, const Phases& phases,
                              const Sites& sites);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_EVENTS_STEPS_H_
