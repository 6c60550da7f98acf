// The inputs and outputs that these tests share.

#ifndef HEADROOM_TESTS_COMPARE_RECORDINGS_H_
#define HEADROOM_TESTS_COMPARE_RECORDINGS_H_

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/shell.h"

namespace headroom {

using Json = nlohmann::json;

inline std::string SamplePath(const std::string& name) {
  return HEADROOM_SOURCE_DIR "/tools/samples/" + name + ".csv.gz";
}

// Writes lines of "ACTION,POINTER,SIZE" under a header, and returns the path.
inline std::string Trace(const std::string& events) {
  return WriteScratch("events.csv", "Action,Pointer,Size\n" + events);
}

inline Json JsonOf(const std::string& command) {
  const ShellResult result = Shell(command + " --json");
  EXPECT_NE(result.exit_code, 2) << result.err;
  return Json::parse(result.out);
}

}  // namespace headroom

#endif  // HEADROOM_TESTS_COMPARE_RECORDINGS_H_
