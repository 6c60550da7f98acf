// The inputs that the tests of explain share.

#ifndef HEADROOM_TESTS_EXPLAIN_INPUTS_H_
#define HEADROOM_TESTS_EXPLAIN_INPUTS_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "headroom/bytes.h"
#include "headroom/snapshot.h"
#include "tests/support/shell.h"

namespace headroom {

inline constexpr char kOutsideFiles[] = HEADROOM_SOURCE_DIR "/../shared/";

inline std::string FixturePath(const std::string& name) {
  return HEADROOM_SOURCE_DIR "/tests/explain/logs/" + name + ".log";
}

// Has Python's own pickler write the value of an expression, in which the names
// of snapshots.py are in scope. Returns the path.
inline std::string Pickled(const std::string& name,
                           const std::string& expression, int protocol = 4) {
  const ShellResult result = Shell(absl::StrCat(
      "python3 -B '" HEADROOM_SOURCE_DIR "/tests/explain/snapshots.py' ",
      protocol, " <", WriteScratch("expression", expression), " >",
      ScratchPath(name)));
  EXPECT_EQ(result.exit_code, 0) << result.err;
  return ScratchPath(name);
}

// A training job from training.py, with these arguments. Returns the path.
inline std::string Trained(const std::string& arguments = "") {
  const ShellResult result = Shell(absl::StrCat(
      "python3 -B '" HEADROOM_SOURCE_DIR "/tests/explain/training.py' ",
      arguments, " >", ScratchPath("training.pickle")));
  EXPECT_EQ(result.exit_code, 0) << result.err;
  return ScratchPath("training.pickle");
}

// One region, of a live block for each owner with a free one after it.
inline Snapshot DumpWith(
    const std::vector<std::pair<std::string, uint64_t>>& blocks) {
  Snapshot snapshot = {.backend = "host", .regions = {{.address = kGiB}}};
  Snapshot::Region& region = snapshot.regions.front();
  for (const auto& [owner, size] : blocks) {
    region.chunks.push_back(
        {.address = region.address + region.size,
         .size = size,
         .owner = static_cast<uint32_t>(snapshot.owners.size()),
         .state = Snapshot::State::kLive});
    region.chunks.push_back(
        {.address = region.address + region.size + size, .size = size});
    region.size += 2 * size;
    snapshot.owners.push_back(owner);
  }
  return snapshot;
}

}  // namespace headroom

#endif  // HEADROOM_TESTS_EXPLAIN_INPUTS_H_
