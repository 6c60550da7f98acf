// What the `headroom` command asks of the demo module.

#ifndef HEADROOM_TOOLS_DEMO_DEMO_H_
#define HEADROOM_TOOLS_DEMO_DEMO_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace headroom::demo {

struct DemoFlags {
  std::string name;  // Empty for all the cases.
  bool full = false;
  std::optional<uint64_t> limit;
  std::string backend;  // Empty for cuda, or else host.
  bool json = false;
};

// The type of `headroom_run_demo`, which the module exports. It returns whether
// every case recovered, with the right result.
using RunDemo = absl::StatusOr<bool> (*)(const DemoFlags&);

}  // namespace headroom::demo

#endif  // HEADROOM_TOOLS_DEMO_DEMO_H_
