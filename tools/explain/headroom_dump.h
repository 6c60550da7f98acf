// What one of Headroom's own dumps says, in the shared model.

#ifndef HEADROOM_TOOLS_EXPLAIN_HEADROOM_DUMP_H_
#define HEADROOM_TOOLS_EXPLAIN_HEADROOM_DUMP_H_

#include "headroom/snapshot.h"
#include "tools/explain/incident.h"

namespace headroom {

Incident HeadroomIncident(Snapshot snapshot);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_HEADROOM_DUMP_H_
