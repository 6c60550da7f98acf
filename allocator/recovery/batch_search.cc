#include "headroom/batch_search.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/recovery/ballot.h"
#include "allocator/recovery/sizes.h"
#include "allocator/recovery/trial_planner.h"
#include "allocator/recovery/verdict.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

absl::StatusOr<AllowedSizes> Validate(const BatchSearchOptions& options) {
  const bool margin_is_a_fraction = options.margin >= 0 && options.margin < 1;
  if (!margin_is_a_fraction) {
    return absl::InvalidArgumentError(
        absl::StrCat("margin ", options.margin, " is not in [0, 1)"));
  }
  if (options.steps_per_trial < 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "steps_per_trial ", options.steps_per_trial, " is not positive"));
  }
  return AllowedSizes::Of(options.min_size, options.max_size,
                          options.multiple_of);
}

absl::StatusOr<BatchTrial> RunTrial(Judge& judge, const Work<int64_t>& step,
                                    int64_t size, int64_t smallest,
                                    const BatchSearchOptions& options) {
  BatchTrial trial = {.size = size, .fits = true};
  Verdict verdict;
  for (int i = 0; i < options.steps_per_trial && trial.fits; ++i) {
    verdict = judge.Try([&] { return step(size); });
    trial.failure = verdict.outcome.failure;
    if (options.count_handled_refusals && verdict.outcome.status.ok()) {
      trial.failure = verdict.seen.refusal;
    }
    trial.fits = verdict.outcome.status.ok() && !trial.failure;
    trial.peak_bytes =
        trial.failure ? BytesWanted(*trial.failure)
                      : std::max(trial.peak_bytes, verdict.seen.peak_bytes);
  }
  if (options.reset) options.reset();
  if (!verdict.outcome.out_of_memory) {
    HEADROOM_RETURN_IF_ERROR(verdict.outcome.status);
  }
  if (size == smallest) HEADROOM_RETURN_IF_ERROR(verdict.RaiseDoubtfulError());
  return trial;
}

}  // namespace

absl::StatusOr<BatchSearchResult> FindBatchSize(
    Allocator& allocator, const Work<int64_t>& step,
    const BatchSearchOptions& options) {
  Ballot ballot(options.agree);
  HEADROOM_ASSIGN_OR_RETURN(const AllowedSizes allowed, Validate(options));
  TrialPlanner planner(allowed, options.margin);
  Judge judge(allocator);
  BatchSearchResult result;
  const auto try_size = [&](int64_t size) -> absl::Status {
    HEADROOM_ASSIGN_OR_RETURN(
        BatchTrial trial, RunTrial(judge, step, size, allowed.min, options));
    HEADROOM_ASSIGN_OR_RETURN(const uint64_t room, allocator.AvailableBytes());
    planner.Record(trial, allocator.GetStatistics().in_use_bytes, room);
    result.trials.push_back(std::move(trial));
    return absl::OkStatus();
  };

  while (!result.size) {
    while (const std::optional<int64_t> size = planner.Next()) {
      HEADROOM_RETURN_IF_ERROR(try_size(*size));
    }
    HEADROOM_ASSIGN_OR_RETURN(const int64_t agreed,
                              ballot.Least(planner.Answer()));
    if (agreed == 0) break;
    if (!planner.HasFitted(agreed)) HEADROOM_RETURN_IF_ERROR(try_size(agreed));
    HEADROOM_ASSIGN_OR_RETURN(const bool confirmed,
                              ballot.All(planner.HasFitted(agreed)));
    if (confirmed) result.size = agreed;
  }
  ballot.Close();
  result.largest_fit = planner.LargestFit();
  return result;
}

}  // namespace headroom
