// What the playbook has to say about an incident.

#ifndef HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_CONSULT_H_
#define HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_CONSULT_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headroom/diagnosis.h"
#include "tools/explain/incident.h"

namespace headroom {

// A tool's own words can show that it was not the GPU that ran out.
std::optional<LookAlike> LookAlikeFor(const Incident& incident);

// A tool's own figures can decide what the usual ones do not.
Diagnosis Refine(const Incident& incident, const Diagnosis& usual);

// Those of the first tool involved that has any of this kind.
std::vector<std::string> Remedies(const Incident& incident,
                                  std::string_view kind);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_PLAYBOOK_CONSULT_H_
