// Opens the user's input, and finds its format.

#ifndef HEADROOM_TOOLS_EXPLAIN_LOAD_H_
#define HEADROOM_TOOLS_EXPLAIN_LOAD_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "headroom/bytes.h"
#include "tools/explain/incident.h"

namespace headroom {

// Logs can be any length, but a dump is read whole.
inline constexpr uint64_t kMaxDumpBytes = kGiB;

// `device` picks a GPU from a recording, and `at` an event. An error names the
// file, and lists the formats if it is none of them.
absl::StatusOr<Incident> LoadIncident(const std::string& path,
                                      std::optional<uint64_t> device = {},
                                      std::optional<uint64_t> at = {});

}  // namespace headroom

#endif  // HEADROOM_TOOLS_EXPLAIN_LOAD_H_
