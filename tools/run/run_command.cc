// `headroom run`: starts a program with the cudaMalloc replacement preloaded.

#include <unistd.h>

#include <CLI/App.hpp>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>
#include <system_error>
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
#include "tools/model/input_file.h"
#include "tools/run/child.h"
#include "tools/run/run_page.h"

namespace headroom {
namespace {

struct RunFlags {
  std::optional<uint64_t> limit;
  std::string record;
  std::string dump_on_oom;
  std::string html;
  std::vector<std::string> program;
};

std::string Environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Better now than when the program has run out of memory.
absl::Status CheckWritable(const std::string& path) {
  const std::filesystem::path absolute = std::filesystem::absolute(path);
  errno = EISDIR;
  if (!std::filesystem::is_directory(absolute) &&
      access(absolute.parent_path().c_str(), W_OK) == 0) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(
      absl::StrCat("cannot write ", path, ": ", std::strerror(errno)));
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
  HEADROOM_RETURN_IF_ERROR(CheckWritable(path));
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

// The page needs a trace and a dump. Those that were not asked for in a flag or
// in HEADROOM_OPTIONS go to `scratch`.
absl::Status PrepareForPage(const std::string& scratch, RunFlags& flags) {
  HEADROOM_ASSIGN_OR_RETURN(const Options options, Options::FromEnvironment());
  const auto choose = [&](std::string& flag, const std::string& option,
                          const char* name) {
    if (flag.empty()) flag = option.empty() ? scratch + name : option;
  };
  choose(flags.record, options.record, "/%p-%d.csv");
  choose(flags.dump_on_oom, options.dump_on_oom, "/%p-%d.json");
  for (const std::string& kept :
       {flags.record, flags.dump_on_oom, flags.program.front()}) {
    HEADROOM_RETURN_IF_ERROR(RefuseToOverwrite(kept, flags.html));
  }
  return CheckWritable(flags.html);
}

// Returns the program's wait status.
absl::StatusOr<int> RunAndReport(RunFlags flags) {
  if (flags.program.empty()) {
    return absl::InvalidArgumentError(
        "usage: headroom run [OPTIONS] -- PROGRAM");
  }
  std::string scratch =
      std::filesystem::temp_directory_path() / "headroom-XXXXXX";
  if (mkdtemp(scratch.data()) == nullptr) {
    return absl::InternalError(
        absl::StrCat("cannot create ", scratch, ": ", std::strerror(errno)));
  }
  const absl::Cleanup remove = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(scratch, ignored);
  };
  if (!flags.html.empty())
    HEADROOM_RETURN_IF_ERROR(PrepareForPage(scratch, flags));
  HEADROOM_RETURN_IF_ERROR(ExportOptions(flags));
  HEADROOM_RETURN_IF_ERROR(ExportPreload());
  // The shim writes to this file on its first call, in any process of the job.
  const std::string marker = scratch + "/intercepted";
  std::ofstream(marker).close();
  setenv("HEADROOM_RUN_MARKER", marker.c_str(), 1);
  const RunFiles files = {flags.record, flags.dump_on_oom,
                          std::filesystem::last_write_time(marker)};

  HEADROOM_ASSIGN_OR_RETURN(const int wait_status, RunChild(flags.program));
  if (!flags.html.empty()) {
    // The exit code stays the program's, whatever becomes of the page.
    const absl::Status page = WriteRunPage(files, flags.limit, flags.html);
    if (!page.ok())
      absl::FPrintF(stderr, "headroom: no page: %s\n", page.message());
  }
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
  app.add_option("--html", flags->html,
                 "Write a page of the run's memory, however it ends")
      ->type_name("FILE");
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
