// A search for the largest batch in one process, which failures do not harm.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/batch_search.h"
#include "headroom/bytes.h"
#include "headroom/out_of_memory.h"
#include "headroom/statistics.h"
#include "headroom/status_macros.h"
#include "tools/demo/cases.h"
#include "tools/demo/classifier.h"
#include "tools/demo/stage.h"

namespace headroom::demo {
namespace {

constexpr int kFailures = 1000;

absl::StatusOr<bool> Fits(Stage& stage, const Work<int64_t>& step,
                          int64_t size) {
  const Outcome outcome =
      Attempt(stage.allocator(), [&] { return step(size); });
  if (!outcome.out_of_memory) HEADROOM_RETURN_IF_ERROR(outcome.status);
  return outcome.status.ok();
}

absl::StatusOr<BatchSearchResult> Search(Stage& stage,
                                         const Work<int64_t>& step,
                                         const BatchSearchOptions& options) {
  stage.Begin("searching");
  const Outcome hoped =
      Attempt(stage.allocator(), [&] { return step(options.max_size); });
  if (hoped.failure) {
    stage.SayFailed(absl::StrCat("batch ", options.max_size), *hoped.failure);
  }
  stage.SetRecovered(hoped.out_of_memory);
  HEADROOM_ASSIGN_OR_RETURN(BatchSearchResult found,
                            FindBatchSize(stage.allocator(), step, options));
  for (const BatchTrial& trial : found.trials) {
    if (trial.fits) {
      stage.Say("tried", "batch %d fits, with a peak of %s", trial.size,
                FormatBytes(trial.peak_bytes));
    } else if (trial.failure) {
      stage.SayFailed(absl::StrCat("batch ", trial.size), *trial.failure);
    }
  }
  if (!found.size) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "even the minimum batch, ", options.min_size, ", does not fit"));
  }
  stage.Say("done", "%d trials between %d and %d: %d fits, %d with the margin",
            found.trials.size(), options.min_size, options.max_size,
            found.largest_fit, *found.size);

  return found;
}

absl::Status FailJustAbove(Stage& stage, const Work<int64_t>& step,
                           int64_t largest_fit, int64_t max_size) {
  const int64_t beyond = largest_fit + largest_fit / 100 + 1;
  if (beyond > max_size) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const bool fits, Fits(stage, step, beyond));
  stage.Expect(absl::StrCat("1% more, batch ", beyond, ", does not fit"),
               !fits);
  return absl::OkStatus();
}

// Under a generous limit, holds enough memory that `size` is far from fitting.
absl::StatusOr<Buffer> Ballast(Stage& stage, const BatchTrial& fit,
                               int64_t size) {
  HEADROOM_ASSIGN_OR_RETURN(const uint64_t room,
                            stage.allocator().AvailableBytes());
  const uint64_t per_image =
      (fit.peak_bytes - stage.allocator().GetStatistics().in_use_bytes) /
      fit.size;
  return stage.allocator().Allocate(room -
                                    std::min(room, per_image * size / 5 * 3));
}

absl::Status FailRepeatedly(Stage& stage, const Work<int64_t>& step,
                            int64_t size) {
  stage.Begin("failing");
  Allocator& allocator = stage.allocator();
  HEADROOM_ASSIGN_OR_RETURN(const TrimResult before, allocator.Trim());
  HEADROOM_ASSIGN_OR_RETURN(const uint64_t room, allocator.AvailableBytes());
  int failures = 0;
  for (int i = 0; i < kFailures; ++i) {
    HEADROOM_ASSIGN_OR_RETURN(const bool fits,
                              Fits(stage, step, size - i % 16));
    failures += fits ? 0 : 1;
  }
  stage.Say("provoked", "%d failures in a row, at batches near %d", failures,
            size);

  // All but the pages that live blocks touch, and one page for rounding.
  const uint64_t whole =
      room - std::min(room, before.part_used_bytes + 2 * kMiB);
  stage.Expect(
      absl::StrCat("the pool is whole: nothing leaked, and its free ",
                   FormatBytes(whole), " make one block"),
      failures == kFailures &&
          allocator.GetStatistics().in_use_bytes == before.in_use_bytes &&
          allocator.CheckInvariants().ok() && allocator.Allocate(whole).ok());
  return absl::OkStatus();
}

absl::Status Run(Stage& stage) {
  const int64_t scale = stage.full() ? 32 : 1;
  const BatchSearchOptions options = {
      .min_size = 96 * scale, .max_size = 512 * scale, .steps_per_trial = 2};
  HEADROOM_ASSIGN_OR_RETURN(const auto classifier,
                            Classifier::Create(stage, options.max_size));
  const Work<int64_t> step = [&](int64_t size) {
    return classifier->net().Backpropagate(classifier->First(size)).status();
  };
  HEADROOM_ASSIGN_OR_RETURN(const BatchSearchResult found,
                            Search(stage, step, options));
  HEADROOM_RETURN_IF_ERROR(stage.Provoke([&]() -> absl::Status {
    HEADROOM_RETURN_IF_ERROR(
        FailJustAbove(stage, step, found.largest_fit, options.max_size));
    const auto largest =
        std::ranges::find(found.trials, found.largest_fit, &BatchTrial::size);
    HEADROOM_ASSIGN_OR_RETURN(const Buffer ballast,
                              Ballast(stage, *largest, options.max_size));
    return FailRepeatedly(stage, step, options.max_size);
  }));
  return classifier->TrainOnAll({.max_size = *found.size});
}

}  // namespace

constexpr Case kFindBatch = {
    .name = "find-batch",
    .original =
        "a search for the batch size died of an illegal access on its "
        "sixth try",
    .small_limit = 120 * kMiB,
    .full_limit = 2 * kGiB,
    .run = Run};

}  // namespace headroom::demo
