// The `headroom` command.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "headroom/bytes.h"
#include "tools/command.h"

namespace headroom {
namespace {

struct Definition {
  const char* summary;
  CommandAction (*define)(CLI::App&);
};

std::map<std::string, Definition>& Definitions() {
  static auto* const definitions = new std::map<std::string, Definition>;
  return *definitions;
}

std::map<std::string, std::vector<std::string>*>& WordTakers() {
  static auto* const takers =
      new std::map<std::string, std::vector<std::string>*>;
  return *takers;
}

ExitCode Run(int argc, char** argv) {
  CLI::App app(
      "A CUDA allocator in which running out of memory is recoverable.",
      "headroom");
  app.set_version_flag("--version", "headroom " HEADROOM_VERSION);
  app.require_subcommand(1);
  std::map<const CLI::App*, CommandAction> actions;
  for (const auto& [name, definition] : Definitions()) {
    CLI::App* command = app.add_subcommand(name, definition.summary);
    actions[command] = definition.define(*command);
  }
  if (argc > 1 && WordTakers().contains(argv[1])) {
    char** const end = argv + argc;
    char** const dashes = std::find(argv, end, std::string("--"));
    if (dashes != end) WordTakers()[argv[1]]->assign(dashes + 1, end);
    argc = static_cast<int>(dashes - argv);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? ExitCode::kDone : ExitCode::kBadInput;
  }

  const absl::StatusOr<ExitCode> result =
      actions.at(app.get_subcommands().front())();
  if (result.ok()) return *result;
  absl::FPrintF(stderr, "headroom: %s\n", result.status().message());
  return absl::IsResourceExhausted(result.status()) ? ExitCode::kDidNotFit
                                                    : ExitCode::kBadInput;
}

}  // namespace

Command::Command(const char* name, const char* summary,
                 CommandAction (*define)(CLI::App&)) noexcept {
  Definitions()[name] = {summary, define};
}

void TakeWordsAfterDashes(const CLI::App& app,
                          std::vector<std::string>& words) {
  WordTakers()[app.get_name()] = &words;
}

CLI::Option* AddSizeOption(CLI::App& app, const std::string& name,
                           std::optional<uint64_t>& bytes,
                           const std::string& help) {
  const auto parse = [name, &bytes](const std::string& text) {
    const absl::StatusOr<uint64_t> parsed = ParseBytes(text);
    if (!parsed.ok()) {
      throw CLI::ValidationError(name, std::string(parsed.status().message()));
    }
    bytes = *parsed;
  };
  return app.add_option_function<std::string>(name, parse, help)
      ->type_name("SIZE");
}

void AddRecordingArguments(CLI::App& app, std::string& path,
                           std::optional<uint64_t>& device) {
  app.add_option("TRACE", path,
                 "A CSV trace from Headroom, RMM or minimalloc, or a PyTorch "
                 "memory snapshot or profiler trace; plain or gzipped, and - "
                 "is standard input")
      ->required();
  app.add_option("--device", device, "The GPU to take from a PyTorch file")
      ->type_name("N");
}

}  // namespace headroom

int main(int argc, char** argv) try {
  return static_cast<int>(headroom::Run(argc, argv));
} catch (const std::exception& error) {
  std::fprintf(stderr, "headroom: %s\n", error.what());
  return static_cast<int>(headroom::ExitCode::kBadInput);
}
