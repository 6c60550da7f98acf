// What to say about the errors that only look like a full GPU.

#ifndef HEADROOM_TOOLS_EXPLAIN_LOOK_ALIKES_H_
#define HEADROOM_TOOLS_EXPLAIN_LOOK_ALIKES_H_

#include <optional>
#include <string_view>

#include "tools/explain/incident.h"

namespace headroom {

struct LookAlikeText {
  const char* name;  // For --json.
  const char* headline;
  const char* meaning;
  const char* remedy;
};

const LookAlikeText& Describe(LookAlike look_alike);
std::optional<LookAlike> LookAlikeNamed(std::string_view name);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_LOOK_ALIKES_H_
