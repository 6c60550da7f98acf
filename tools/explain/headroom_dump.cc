#include "tools/explain/headroom_dump.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "tools/explain/incident.h"
#include "tools/explain/size_names.h"

namespace headroom {

Incident HeadroomIncident(Snapshot snapshot) {
  Incident incident = {
      .format = {"headroom_dump", "Headroom dump"},
      .framework = kHeadroom,
      .failed = snapshot.failure.has_value(),
      .figures = {.cap = snapshot.statistics.limit_bytes,
                  .reserved = snapshot.statistics.reserved_bytes,
                  .in_use = snapshot.statistics.in_use_bytes,
                  .largest_free = snapshot.LargestFreeChunk()}};
  if (const std::optional<OutOfMemory>& failure = snapshot.failure) {
    incident.figures = failure->Figures();
    incident.requester = failure->tag;
    incident.stated = Diagnose(incident.figures);
    incident.stated->shortfall = failure->shortfall_bytes;
    if (failure->cause == Cause::kInjected) {
      incident.stated = {Cause::kInjected,
                         absl::StrCat(FormatBytes(failure->requested_bytes),
                                      " requested, and refused as a test")};
    }
  }
  if (snapshot.owners.size() == 1) NameBySize(snapshot);
  incident.layout = std::move(snapshot);
  return incident;
}

}  // namespace headroom
