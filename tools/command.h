// What the subcommands of `headroom` share.

#ifndef HEADROOM_TOOLS_COMMAND_H_
#define HEADROOM_TOOLS_COMMAND_H_

#include <CLI/App.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace headroom {

enum class ExitCode { kDone = 0, kDidNotFit = 1, kBadInput = 2 };

// Runs a parsed command. An error is printed, and exits with kDidNotFit if it
// is RESOURCE_EXHAUSTED and kBadInput otherwise.
using CommandAction = std::function<absl::StatusOr<ExitCode>()>;

// Adds a subcommand, when defined at namespace scope. `define` declares the
// flags and returns what to run.
struct Command {
  Command(const char* name, const char* summary,
          CommandAction (*define)(CLI::App&)) noexcept;
};

// A flag that takes a size such as 8GiB.
CLI::Option* AddSizeOption(CLI::App& app, const std::string& name,
                           std::optional<uint64_t>& bytes,
                           const std::string& help);

// The file that holds a recording, and --device to pick a GPU from it.
void AddRecordingArguments(CLI::App& app, std::string& path,
                           std::optional<uint64_t>& device);

// Gives the command the words after "--" exactly as typed. CLI11 would read
// flags and lists into them.
void TakeWordsAfterDashes(const CLI::App& app, std::vector<std::string>& words);

}  // namespace headroom

#endif  // HEADROOM_TOOLS_COMMAND_H_
