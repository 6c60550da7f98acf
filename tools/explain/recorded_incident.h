// A recording, seen at one moment.

#ifndef HEADROOM_TOOLS_EXPLAIN_RECORDED_INCIDENT_H_
#define HEADROOM_TOOLS_EXPLAIN_RECORDED_INCIDENT_H_

#include <cstdint>
#include <optional>

#include "tools/explain/incident.h"
#include "tools/model/recording.h"

namespace headroom {

// Just after the event that the file numbers `at`. By default, at the last
// failure; or with none, the end, with the owners shown at the peak.
Incident RecordedIncident(Recording recording, std::optional<uint64_t> at = {});

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_RECORDED_INCIDENT_H_
