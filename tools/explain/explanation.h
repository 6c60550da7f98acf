// Everything that explain has to say about an incident, ready to be shown.

#ifndef HEADROOM_TOOLS_EXPLAIN_EXPLANATION_H_
#define HEADROOM_TOOLS_EXPLAIN_EXPLANATION_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "tools/explain/blockers.h"
#include "tools/explain/incident.h"

namespace headroom {

struct Explanation {
  Incident incident;
  Diagnosis diagnosis;
  std::string headline;
  std::vector<OwnerUsage> owners;  // Largest first.
  std::optional<Blockers> blockers;
  // The largest first dimension at which the refused tensor would have fitted.
  std::optional<uint64_t> batch_that_fits;
  std::vector<std::string> advice;  // Best first. Code is in `backticks`.
};

Explanation Explain(Incident incident);

std::optional<uint64_t> PeakInUse(const Incident& incident);

// The figures that are known, each under its name.
std::vector<std::pair<const char*, uint64_t>> KnownFigures(
    const Incident& incident);

// Largest first, from the layout or from the list that stands in for it.
std::vector<OwnerUsage> OwnersOf(const Incident& incident);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_EXPLANATION_H_
