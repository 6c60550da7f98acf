#include "tools/replay/replay.h"

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/options.h"
#include "headroom/out_of_memory.h"
#include "headroom/statistics.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"
#include "headroom/tag.h"
#include "tools/model/recording.h"
#include "tools/model/script.h"

namespace headroom {

double ReplayResult::fragmentation() const {
  const uint64_t reserved = snapshot.statistics.peak_reserved_bytes;
  if (reserved <= peak_live_bytes) return 0;
  return static_cast<double>(reserved - peak_live_bytes) /
         static_cast<double>(reserved);
}

absl::StatusOr<ReplayResult> Replay(const Recording& recording,
                                    const ReplayOptions& options) {
  HEADROOM_ASSIGN_OR_RETURN(const auto allocator,
                            Allocator::Create({.backend = BackendKind::kDry,
                                               .limit = options.limit,
                                               .vmm = options.vmm}));
  const Script script = ScriptOf(recording);
  ReplayResult result = {recording.records, recording.unmatched_frees,
                         recording.streams.size(), script.peak_live_bytes};
  std::vector<void*> blocks(script.slots);
  absl::Status stopped;
  for (const Script::Call& call : script.calls) {
    const Stream stream = Stream::FromValue(script.streams[call.stream]);
    if (call.allocates) {
      const ScopedTag tag(recording.owners[call.owner].name);
      const absl::StatusOr<void*> block =
          allocator->AllocateRaw(call.bytes, stream);
      blocks[call.slot] = block.value_or(nullptr);
      stopped = block.status();
    } else {
      stopped = allocator->Free(blocks[call.slot], stream);
    }
    if (options.timeline) {
      const Statistics now = allocator->GetStatistics();
      result.timeline.Add({now.in_use_bytes, now.reserved_bytes});
    }
    if (stopped.ok()) continue;
    result.failed_line = call.position;
    break;
  }

  result.snapshot = allocator->TakeSnapshot();
  result.snapshot.failure = GetOutOfMemory(stopped);
  if (!stopped.ok() && result.completed()) return stopped;
  return result;
}

absl::StatusOr<uint64_t> FindMinimumLimit(const Recording& recording,
                                          bool vmm) {
  constexpr uint64_t kStep = 2 * kMiB;
  HEADROOM_ASSIGN_OR_RETURN(const ReplayResult boundless,
                            Replay(recording, {.vmm = vmm}));
  if (boundless.snapshot.failure) return boundless.snapshot.failure->ToStatus();
  if (boundless.peak_live_bytes == 0) return 0;

  // In steps. The answer is nearly always just above the peak, so the search
  // gallops up from there before it bisects.
  uint64_t fails = (boundless.peak_live_bytes - 1) / kStep;
  std::optional<uint64_t> fits;
  for (uint64_t stride = 4; !fits || *fits - fails > 1; stride *= 2) {
    const uint64_t next = fits ? (fails + *fits) / 2 : fails + stride;
    HEADROOM_ASSIGN_OR_RETURN(const ReplayResult trial,
                              Replay(recording, {next * kStep, vmm}));
    if (trial.completed()) {
      fits = next;
    } else {
      fails = next;
    }
  }
  return *fits * kStep;
}

}  // namespace headroom
