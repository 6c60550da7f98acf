#include "tools/demo/stage.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/micro_batcher.h"
#include "headroom/out_of_memory.h"
#include "headroom/status_macros.h"
#include "kernels/device.h"
#include "kernels/training.h"

namespace headroom::demo {

Stage::Stage(kernels::Device& device, bool full, std::FILE* out)
    : device_(device), full_(full), out_(out) {
  if (!full) return;
  progress_ =
      std::jthread([this](const std::stop_token& stop) { ShowProgress(stop); });
}

const Findings& Stage::findings() {
  findings_.peak_reserved_bytes =
      allocator().GetStatistics().peak_reserved_bytes;
  return findings_;
}

void Stage::SayFailed(const std::string& what, const OutOfMemory& failure) {
  Say("failed", "%s, on %s: %s", what, failure.tag,
      Diagnose(failure.Figures()).arithmetic);
}

void Stage::SayBatch(const std::string& what, const BatchReport& report) {
  for (const Setback& setback : report.setbacks) {
    if (!setback.failure) continue;
    SayFailed(absl::StrCat(setback.size, " at once"), *setback.failure);
  }
  if (report.pieces == 1) {
    Say("done", "%s, in one piece", what);
  } else {
    Say("done", "%s, in %d pieces of up to %d", what, report.pieces,
        report.largest_piece);
  }
}

void Stage::Compare(const std::string& what, double relative_error,
                    double tolerance) {
  findings_.max_relative_error =
      std::max(findings_.max_relative_error, relative_error);
  Expect(absl::StrFormat("%s: relative error %.1e", what, relative_error),
         relative_error <= tolerance);
}

void Stage::Expect(const std::string& what, bool holds) {
  findings_.checks_passed &= holds;
  Say(holds ? "checked" : "WRONG", "%s", what);
}

absl::Status Stage::Provoke(absl::FunctionRef<absl::Status()> check) {
  const uint64_t before = allocator().GetStatistics().failures;
  absl::Status status = check();
  findings_.staged_failures += allocator().GetStatistics().failures - before;
  return status;
}

absl::Status Stage::CutLimit(uint64_t bytes) {
  Say("then", "the limit is cut to %s", FormatBytes(bytes));
  HEADROOM_RETURN_IF_ERROR(allocator().SetLimit(bytes));
  allocator().ResetPeaks();
  return absl::OkStatus();
}

void Stage::Begin(const char* task) {
  task_ = task;
  Advance(0);
}

void Stage::Advance(double fraction_done) { fraction_done_ = fraction_done; }

kernels::OnPiece Stage::AdvanceByPiece() {
  return [this](const Piece& piece) { Advance(fraction_done_ + piece.weight); };
}

void Stage::Print(const std::string& line) {
  findings_.story.push_back(line);
  if (out_ == nullptr) return;
  absl::FPrintF(out_, "  %s\n", line);
  std::fflush(out_);
}

void Stage::ShowProgress(const std::stop_token& stop) const {
  constexpr std::chrono::seconds kPeriod(3);
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  for (auto elapsed = kPeriod; !sleeper.wait_for(
           lock, stop, kPeriod, [&] { return stop.stop_requested(); });
       elapsed += kPeriod) {
    const double done = fraction_done_;
    absl::FPrintF(stderr, "  %4d s   %s%s, %s in use\n", elapsed.count(),
                  task_.load(),
                  done > 0 ? absl::StrFormat(" %.0f%%", 100 * done) : "",
                  FormatBytes(allocator().GetStatistics().in_use_bytes));
  }
}

}  // namespace headroom::demo
