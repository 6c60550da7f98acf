#include "tools/compare/expandable_segments.h"

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/str_format.h"
#include "allocator/base/range.h"
#include "headroom/bytes.h"
#include "tools/compare/peers/peers.h"
#include "tools/compare/size_search.h"
#include "tools/model/history.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"

namespace headroom {

std::string ExpandableVerdict::Sentence() const {
  return absl::StrFormat(
      "Replayed through a model of PyTorch's expandable segments on the same "
      "%s, this request %s %s %s.",
      FormatBytes(available_bytes), passes ? "passes with" : "still fails,",
      FormatBytes(margin_bytes), passes ? "to spare" : "short");
}

std::optional<ExpandableVerdict> TryExpandableSegments(
    const Recording& recording, const Recording::Failure& failure) {
  // A segment exceeds its request by less than this.
  constexpr uint64_t kMostRounding = 20 * kMiB;
  const std::optional<uint64_t> reserved =
      ReservedBytesAt(recording, failure.moment);
  if (!recording.torch || recording.torch->expandable_segments || !reserved ||
      !failure.device_free || failure.requested == 0 ||
      ExcessOver(*failure.device_free, failure.requested) >= kMostRounding) {
    return std::nullopt;
  }
  const Script script = ScriptUpTo(recording, &failure);
  for (const uint64_t bytes :
       {script.peak_live_bytes, *reserved, *failure.device_free}) {
    if (bytes > SizeSearch::kMaxPeak) return std::nullopt;
  }

  const uint64_t available = *reserved + *failure.device_free;
  SizeSearch search(script, ModelPyTorchExpandable);
  search.Include(available);
  if (search.Completes(available)) {
    return ExpandableVerdict{available, true, available - search.smallest()};
  }
  auto larger = search.tried().upper_bound(available);
  while (!larger->second) ++larger;
  return ExpandableVerdict{available, false, larger->first - available};
}

}  // namespace headroom
