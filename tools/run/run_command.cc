// `headroom run`: starts a program with the cudaMalloc replacement preloaded.

#include <unistd.h>

#include <CLI/App.hpp>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"
#include "kernels/module.h"
#include "tools/command.h"
#include "tools/run/child.h"

namespace headroom {
namespace {

struct RunFlags {
  std::optional<uint64_t> limit;
  std::string record;
  std::string dump_on_oom;
  std::vector<std::string> program;
};

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

absl::Status AddPath(const char* key, const std::string& path,
                     std::string& options) {
  if (path.empty()) return absl::OkStatus();
  // The program may change its folder before it first allocates.
  const std::filesystem::path absolute = std::filesystem::absolute(path);
  if (absl::StrContains(absolute.string(), ',')) {
    return absl::InvalidArgumentError(absl::StrCat(
        absolute.string(), ": a path in HEADROOM_OPTIONS cannot hold a comma"));
  }
  // Better now than when the program has run out of memory.
  if (access(absolute.parent_path().c_str(), W_OK) != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path, ": ", std::strerror(errno)));
  }
  absl::StrAppend(&options, ",", key, "=", absolute.string());
  return absl::OkStatus();
}

absl::Status ExportOptions(const RunFlags& flags) {
  std::string options = Environment("HEADROOM_OPTIONS");
  if (flags.limit) absl::StrAppend(&options, ",limit=", *flags.limit);
  HEADROOM_RETURN_IF_ERROR(AddPath("record", flags.record, options));
  HEADROOM_RETURN_IF_ERROR(AddPath("dump_on_oom", flags.dump_on_oom, options));
  setenv("HEADROOM_OPTIONS", options.c_str(), 1);
  return Options::FromEnvironment().status();
}

// The shim is installed beside the library that this program loaded.
absl::Status ExportPreload() {
  const std::string shim = std::filesystem::canonical(kernels::LibraryPath())
                               .replace_filename("libheadroom_preload.so");
  if (access(shim.c_str(), R_OK) != 0 ||
      shim.find_first_of(" :") != std::string::npos) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot preload ", shim,
                     ": it is missing, or its path holds a space or a colon"));
  }
  setenv("LD_PRELOAD",
         absl::StrCat(Environment("LD_PRELOAD"), " ", shim).c_str(), 1);
  return absl::OkStatus();
}

// Returns the program's wait status.
absl::StatusOr<int> RunAndReport(const RunFlags& flags) {
  if (flags.program.empty()) {
    return absl::InvalidArgumentError(
        "usage: headroom run [OPTIONS] -- PROGRAM");
  }
  HEADROOM_RETURN_IF_ERROR(ExportOptions(flags));
  HEADROOM_RETURN_IF_ERROR(ExportPreload());
  // The shim writes to this file on its first call, in any process of the job.
  std::string marker =
      std::filesystem::temp_directory_path() / "headroom-XXXXXX";
  const int file = mkstemp(marker.data());
  if (file < 0) {
    return absl::InternalError(
        absl::StrCat("cannot create ", marker, ": ", std::strerror(errno)));
  }
  close(file);
  const absl::Cleanup remove = [&] { unlink(marker.c_str()); };
  setenv("HEADROOM_RUN_MARKER", marker.c_str(), 1);

  HEADROOM_ASSIGN_OR_RETURN(const int wait_status, RunChild(flags.program));
  std::error_code removed;
  if (std::filesystem::file_size(marker, removed) == 0) {
    absl::FPrintF(stderr,
                  "headroom: intercepted nothing: %s made no memory call "
                  "through a shared "
                  "CUDA runtime. nvcc links the runtime statically by default; "
                  "build with "
                  "-cudart shared, or link headroom::cuda_malloc instead.\n",
                  flags.program.front());
  }
  return wait_status;
}

absl::StatusOr<ExitCode> RunProgram(const RunFlags& flags) {
  HEADROOM_ASSIGN_OR_RETURN(const int wait_status, RunAndReport(flags));
  return static_cast<ExitCode>(EndLikeChild(wait_status));
}

CommandAction DefineRun(CLI::App& app) {
  auto flags = std::make_shared<RunFlags>();
  AddSizeOption(app, "--limit", flags->limit, "The most memory per device");
  app.add_option("--record", flags->record,
                 "Write a trace, by default to headroom-trace-PID-DEVICE.csv")
      ->type_name("[FILE]")
      ->expected(0, 1)
      ->default_str("headroom-trace-%p-%d.csv");
  app.add_option("--dump-on-oom", flags->dump_on_oom,
                 "Write a dump at each failure, by default to "
                 "headroom-oom-PID-DEVICE.json")
      ->type_name("[FILE]")
      ->expected(0, 1)
      ->default_str("headroom-oom-%p-%d.json");
  app.footer(
      "The program and its arguments follow --, as in:\n"
      "  headroom run --limit 8GiB -- ./train --epochs 3");
  TakeWordsAfterDashes(app, flags->program);
  return [flags] { return RunProgram(*flags); };
}

const Command kRun("run", "Run a CUDA program with its allocations on Headroom",
                   DefineRun);

}  // namespace
}  // namespace headroom
