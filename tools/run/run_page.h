// The page of a program that has ended, from the files that it left.

#ifndef HEADROOM_TOOLS_RUN_RUN_PAGE_H_
#define HEADROOM_TOOLS_RUN_RUN_PAGE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "absl/status/status.h"

namespace headroom {

struct RunFiles {
  // Patterns, in which %p and %d stand for the process and the device.
  std::string traces;
  std::string dumps;
  std::filesystem::file_time_type since;  // Older files are another run's.
};

// Of several processes or devices, shows one that ran out of memory, or else
// the one with the highest peak.
absl::Status WriteRunPage(const RunFiles& files, std::optional<uint64_t> limit,
                          const std::string& path);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_RUN_RUN_PAGE_H_
