// `headroom top`.

#include <sys/ioctl.h>
#include <unistd.h>

#include <CLI/App.hpp>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "headroom/bytes.h"
#include "headroom/out_of_memory.h"
#include "headroom/status_macros.h"
#include "tools/command.h"
#include "tools/explain/text.h"
#include "tools/top/follower.h"
#include "tools/top/usage.h"

namespace headroom {
namespace {

constexpr absl::Duration kRefresh = absl::Milliseconds(500);
// RMM takes no lock on its log, so only silence shows that it has finished.
constexpr absl::Duration kSilence = absl::Seconds(2);

struct TopFlags {
  std::string trace;
  std::optional<uint64_t> limit;
  bool once = false;
};

std::string Gauge(uint64_t bytes, uint64_t whole, size_t width) {
  const size_t filled = std::min<__uint128_t>(
      __uint128_t{bytes} * width / std::max<uint64_t>(whole, 1), width);
  return absl::StrCat("[", std::string(filled, '#'),
                      std::string(width - filled, '.'), "]");
}

std::string Screen(const Usage& usage, std::optional<uint64_t> limit) {
  winsize window = {};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  const size_t rows = window.ws_row == 0 ? 24 : std::max<int>(window.ws_row, 8);
  const size_t columns =
      window.ws_col == 0 ? 80 : std::max<int>(window.ws_col, 50);

  const uint64_t whole = limit.value_or(usage.peak());
  std::string out = absl::StrFormat(
      "in use    %s %s of the %s %s\npeak      %s, in %d events\nfailures  %d",
      Gauge(usage.in_use(), whole, 30), FormatBytes(usage.in_use()),
      FormatBytes(whole), limit ? "limit" : "peak", FormatBytes(usage.peak()),
      usage.events(), usage.failures());
  if (const std::optional<Usage::Failure>& last = usage.last_failure()) {
    absl::StrAppendFormat(
        &out, "; the last was %s with %s in use,\n          for %s",
        FormatBytes(last->requested), FormatBytes(last->in_use),
        ShortName(last->owner, columns - 15));
  }
  absl::StrAppendFormat(&out, "\n\n%11s %8s  %-12s owner\n", "bytes", "blocks",
                        "share");
  for (const OwnerUsage& owner : usage.LargestOwners(rows - 7)) {
    absl::StrAppendFormat(&out, "%11s %8d  %s %s\n", FormatBytes(owner.bytes),
                          owner.blocks, Gauge(owner.bytes, usage.in_use(), 10),
                          ShortName(owner.name, columns - 36));
  }
  return out;
}

// Overwrites the last screen line by line, since clearing it would flicker.
std::string InPlace(const std::string& screen) {
  return absl::StrCat(
      "\x1b[H", absl::StrReplaceAll(screen, {{"\n", "\x1b[K\n"}}), "\x1b[J");
}

absl::StatusOr<ExitCode> RunTop(const TopFlags& flags) {
  const bool interactive = !flags.once && isatty(STDOUT_FILENO) != 0;
  Follower follower(flags.trace);
  std::string shown;
  for (absl::Time changed;; absl::SleepFor(kRefresh)) {
    HEADROOM_RETURN_IF_ERROR(follower.CatchUp());
    const std::string screen = Screen(follower.usage(), flags.limit);
    if (screen != shown) {
      absl::PrintF("%s%s", interactive || shown.empty() ? "" : "\n",
                   interactive ? InPlace(screen) : screen);
      std::fflush(stdout);
      shown = screen;
      changed = absl::Now();
    }
    if (flags.once || (!interactive && absl::Now() - changed >= kSilence &&
                       !follower.IsBeingWritten())) {
      return ExitCode::kDone;
    }
  }
}

CommandAction DefineTop(CLI::App& app) {
  auto flags = std::make_shared<TopFlags>();
  app.add_option("TRACE", flags->trace, "The trace that the job is recording")
      ->required();
  AddSizeOption(app, "--limit", flags->limit,
                "The job's limit, to show use against");
  app.add_flag("--once", flags->once, "Print one screen and exit");
  app.footer(
      "In a terminal it runs until Ctrl-C. Otherwise it prints a screen at "
      "each\n"
      "change, until the job ends.");
  return [flags] { return RunTop(*flags); };
}

const Command kTop("top", "Follow a running job's memory through its trace",
                   DefineTop);

}  // namespace
}  // namespace headroom
