#include "tools/compare/trial.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/types/span.h"
#include "allocator/base/range.h"
#include "tools/compare/contender.h"
#include "tools/model/script.h"
#include "tools/model/timeline.h"

namespace headroom {
namespace {

FailedRequest Examine(const Script& script, const Script::Call* refused,
                      const Contender& contender, uint64_t device_bytes) {
  uint64_t live = 0;
  for (const Script::Call* call = script.calls.data(); call != refused;
       ++call) {
    live = call->allocates ? live + call->bytes : live - call->bytes;
  }
  const Contender::Holdings held = contender.holdings();
  return {.call = *refused,
          .live = live,
          .rounding = held.in_blocks - live,
          .free = device_bytes - held.in_blocks,
          .largest_free = std::max(contender.LargestFreePiece(),
                                   ExcessOver(device_bytes, held.reserved))};
}

std::optional<DriverBill> PlayAgain(const Script& script,
                                    Contender& contender) {
  Play(script.cleanup, contender);
  const DriverBill before = contender.bill();
  if (Play(script.calls, contender) != nullptr) return std::nullopt;
  const DriverBill after = contender.bill();
  return DriverBill{after.microseconds - before.microseconds,
                    after.synchronizations - before.synchronizations};
}

}  // namespace

const Script::Call* Play(absl::Span<const Script::Call> calls,
                         Contender& contender, Timeline* timeline) {
  for (const Script::Call& call : calls) {
    if (!call.allocates) {
      contender.Free(call);
    } else if (!contender.Allocate(call)) {
      return &call;
    }
    if (timeline != nullptr) {
      const Contender::Holdings held = contender.holdings();
      timeline->Add({held.in_blocks, held.reserved});
    }
  }
  return nullptr;
}

Trial RunTrial(const Script& script, ContenderFactory make,
               uint64_t device_bytes) {
  const std::unique_ptr<Contender> contender = make(script, device_bytes);
  Trial trial;
  const Script::Call* refused = Play(script.calls, *contender, &trial.timeline);
  trial.cold = contender->bill();
  if (refused != nullptr) {
    trial.refusal = Examine(script, refused, *contender, device_bytes);
  } else if (PlayAgain(script, *contender)) {
    trial.repeated = PlayAgain(script, *contender);
  }
  return trial;
}

}  // namespace headroom
