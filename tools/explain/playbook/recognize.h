// Finds which of the playbook's tools a failure comes from, and what they say.

#ifndef HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_RECOGNIZE_H_
#define HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_RECOGNIZE_H_

#include <cstddef>
#include <string>

#include "tools/explain/incident.h"

namespace headroom {

// The text around a failure.
struct Excerpt {
  std::string text;
  size_t failure = 0;  // Where the words that gave it away begin.
};

// Adds facts and numbers, and the figures that the incident lacks.
void Recognize(const Excerpt& excerpt, Incident& incident);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_RECOGNIZE_H_
