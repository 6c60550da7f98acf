// Where a case runs, and how it tells what happens.

#ifndef HEADROOM_TOOLS_DEMO_STAGE_H_
#define HEADROOM_TOOLS_DEMO_STAGE_H_

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_format.h"
#include "headroom/allocator.h"
#include "headroom/micro_batcher.h"
#include "headroom/out_of_memory.h"
#include "kernels/device.h"
#include "kernels/training.h"

namespace headroom::demo {

struct Findings {
  bool checks_passed = true;
  bool recovered = false;        // In the way that the case exists to show.
  uint64_t staged_failures = 0;  // Provoked as checks, and so not survived.
  int64_t pieces = 0;
  uint64_t peak_reserved_bytes = 0;
  double max_relative_error = 0;
  std::vector<std::string> story;
};

class Stage {
 public:
  // The story goes to `out` as it happens, unless that is null. At full size,
  // progress goes to standard error every few seconds.
  Stage(kernels::Device& device, bool full, std::FILE* out);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;

  kernels::Device& device() const { return device_; }
  Allocator& allocator() const { return device_.allocator(); }
  bool full() const { return full_; }
  const Findings& findings();

  // One line of the story, under a label such as "failed" or "done".
  template <typename... Args>
  void Say(const char* label, const absl::FormatSpec<Args...>& format,
           const Args&... args) {
    Print(absl::StrFormat("%-8s %s", label, absl::StrFormat(format, args...)));
  }
  void SayFailed(const std::string& what, const OutOfMemory& failure);
  // Tells of a batch's setbacks, and of the pieces that it ended up in.
  void SayBatch(const std::string& what, const BatchReport& report);

  void Compare(const std::string& what, double relative_error,
               double tolerance = 1e-4);
  void Expect(const std::string& what, bool holds);
  void SetPieces(int64_t pieces) { findings_.pieces = pieces; }
  void SetRecovered(bool recovered) { findings_.recovered = recovered; }
  // Runs a check that runs out of memory on purpose.
  absl::Status Provoke(absl::FunctionRef<absl::Status()> check);
  // The peak is reported against the limit, so it starts again.
  absl::Status CutLimit(uint64_t bytes);

  // `task` is a literal.
  void Begin(const char* task);
  void Advance(double fraction_done);
  kernels::OnPiece AdvanceByPiece();

 private:
  void Print(const std::string& line);
  void ShowProgress(const std::stop_token& stop) const;

  kernels::Device& device_;
  const bool full_;
  std::FILE* const out_;
  Findings findings_;
  std::atomic<const char*> task_ = "preparing";
  std::atomic<double> fraction_done_ = 0;
  std::jthread progress_;
};

}  // namespace headroom::demo

#endif  // HEADROOM_TOOLS_DEMO_STAGE_H_
