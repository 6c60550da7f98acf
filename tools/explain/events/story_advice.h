// What to do about what a run's events show.

#ifndef HEADROOM_TOOLS_EXPLAIN_EVENTS_STORY_ADVICE_H_
#define HEADROOM_TOOLS_EXPLAIN_EVENTS_STORY_ADVICE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/explain/incident.h"

namespace headroom {

// Whether the leaks amount to enough to lead the answer.
bool LeaksMatter(const Incident& incident);

// Counted from the peak. Unset without a leak or a limit, or after a failure.
std::optional<uint64_t> StepsUntilFull(const Incident& incident);

// Empty unless the leaks matter.
std::string StopLeak(const Incident& incident);

// What to checkpoint or offload. Empty without a story.
std::vector<std::string> UseIdleMemory(const Incident& incident);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_EVENTS_STORY_ADVICE_H_
