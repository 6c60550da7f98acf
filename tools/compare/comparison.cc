#include "tools/compare/comparison.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/compare/job.h"
#include "tools/compare/lineup.h"
#include "tools/compare/size_search.h"
#include "tools/compare/trial.h"
#include "tools/model/script.h"

namespace headroom {
namespace {

// Calls `work` with each place in the lineup, on a thread for each.
template <typename Work>
auto ForEachEntrant(Work work) {
  using Result = decltype(work(0));
  std::vector<std::future<Result>> started;
  started.reserve(kLineup.size());
  for (size_t i = 0; i < kLineup.size(); ++i) {
    started.push_back(std::async(std::launch::async, work, i));
  }
  std::vector<Result> results;
  results.reserve(started.size());
  for (std::future<Result>& result : started) results.push_back(result.get());
  return results;
}

// Driver time depends on the room to spare, so it is taken on one device.
uint64_t SizeThatSuitsAll(std::vector<SizeSearch>& searches) {
  uint64_t size = 0;
  for (const SizeSearch& search : searches)
    size = std::max(size, search.held_from());
  const auto all_complete = [&] {
    return std::ranges::all_of(
        searches, [&](SizeSearch& search) { return search.Completes(size); });
  };
  while (!all_complete()) size += RoundUp(size / 64, SizeSearch::kStep);
  return size;
}

}  // namespace

absl::StatusOr<Comparison> Compare(Job job, std::optional<uint64_t> limit,
                                   const Progress& progress) {
  Comparison comparison = {.job = std::move(job), .limit = limit};
  const Script& script = comparison.job.script;
  if (script.calls.empty()) {
    return absl::InvalidArgumentError("the trace has no allocations");
  }
  if (script.peak_live_bytes > SizeSearch::kMaxPeak) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "the trace needs %s, which is over the limit of %s for a comparison",
        FormatBytes(script.peak_live_bytes),
        FormatBytes(SizeSearch::kMaxPeak)));
  }

  std::vector<SizeSearch> searches = ForEachEntrant([&](size_t i) {
    SizeSearch search(script, kLineup[i].make);
    search.SearchDownwards();
    search.SearchUpwards();
    if (progress) progress(kLineup[i]);
    return search;
  });
  comparison.device_bytes =
      limit ? std::min(*limit, kMaxBytes) : SizeThatSuitsAll(searches);
  comparison.standings = ForEachEntrant([&](size_t i) {
    SizeSearch& search = searches[i];
    search.Include(comparison.device_bytes);
    return Standing{
        .entrant = kLineup[i],
        .smallest = search.smallest(),
        .held_from = search.held_from(),
        .waste = static_cast<double>(search.smallest()) /
                     static_cast<double>(script.peak_live_bytes) -
                 1,
        .tried = search.tried(),
        .trial = RunTrial(script, kLineup[i].make, comparison.device_bytes)};
  });
  return comparison;
}

}  // namespace headroom
