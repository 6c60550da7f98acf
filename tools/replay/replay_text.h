// A replay in words.

#ifndef HEADROOM_TOOLS_REPLAY_REPLAY_TEXT_H_
#define HEADROOM_TOOLS_REPLAY_REPLAY_TEXT_H_

#include <optional>
#include <string>
#include <vector>

#include "headroom/diagnosis.h"
#include "tools/replay/replay.h"

namespace headroom {

// What the whole trace needs, then the job's notes. The page has them too.
std::vector<std::string> Findings(const Replay& replay);

// Takes the place of the refusal's own diagnosis, where that blames how memory
// is laid out although the trace could never fit.
std::optional<Diagnosis> OverridingDiagnosis(const Replay& replay);

std::string ToText(const Replay& replay);
std::string ToJson(const Replay& replay);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_REPLAY_REPLAY_TEXT_H_
