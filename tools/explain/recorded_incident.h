// What a snapshot or a trace says at its failure, or else at its end.

#ifndef HEADROOM_TOOLS_EXPLAIN_RECORDED_INCIDENT_H_
#define HEADROOM_TOOLS_EXPLAIN_RECORDED_INCIDENT_H_

#include "tools/explain/incident.h"
#include "tools/model/recording.h"

namespace headroom {

Incident RecordedIncident(const Recording& recording);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_RECORDED_INCIDENT_H_
