// The waits of the host during one miss, or one attempt to shrink the pool.

#ifndef HEADROOM_ALLOCATOR_POOL_HOST_WAITS_H_
#define HEADROOM_ALLOCATOR_POOL_HOST_WAITS_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "absl/status/status.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/parts.h"

namespace headroom {

// A wait is planned under the pool's mutex and made without it. Together they
// last at most Options::work_wait, unless they are `unbounded`.
class HostWaits {
 public:
  explicit HostWaits(Parts& pool, bool unbounded = false)
      : pool_(pool), unbounded_(unbounded) {}

  bool any_made() const { return waits_ + pauses_ > 0; }

  // Each plans a wait, or returns false if it would be of no use.

  // For the work, for deferred frees and for pages on their way out, all of
  // which are added to `work`. Failing that, for the device or for a moment.
  bool PlanFor(Fence& work);
  // If more than `bytes` wait for streams that may have been destroyed before
  // they could record an event, since nothing less covers those.
  bool PlanForDevice(uint64_t bytes = 0);

  // False if none was planned.
  bool MakePlanned();

 private:
  using Clock = std::chrono::steady_clock;

  bool PlanPause(const Fence& work);
  bool Plan(Clock::duration slice, std::function<absl::Status()> wait);

  Parts& pool_;
  const bool unbounded_;
  std::function<void()> planned_;
  std::optional<Clock::time_point> deadline_;
  int waits_ = 0;
  int pauses_ = 0;
  bool awaited_device_ = false;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_HOST_WAITS_H_
