// Runs a command, and checks how it ended.

#ifndef HEADROOM_TESTS_EXPLAIN_COMMANDS_H_
#define HEADROOM_TESTS_EXPLAIN_COMMANDS_H_

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/shell.h"

namespace headroom {

inline nlohmann::json JsonFrom(const std::string& command, int exit_code = 0) {
  const ShellResult result = Shell(command + " --json");
  EXPECT_EQ(result.exit_code, exit_code) << command;
  EXPECT_EQ(result.err, "") << command;
  return nlohmann::json::parse(result.out);
}

inline std::string ErrorFrom(const std::string& command) {
  const ShellResult result = Shell(command);
  EXPECT_EQ(result.exit_code, 2) << command;
  EXPECT_EQ(result.out, "") << command;
  return result.err;
}

}  // namespace headroom

#endif  // HEADROOM_TESTS_EXPLAIN_COMMANDS_H_
