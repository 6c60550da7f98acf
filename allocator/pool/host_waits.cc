#include "allocator/pool/host_waits.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "allocator/pool/inspect.h"
#include "headroom/statistics.h"

namespace headroom {
namespace {

// One wait finishes deferred blocks and the next lets them be unmapped. More
// are needed only when other threads take what a wait set free.
constexpr int kMostWaits = 8;
constexpr int kMostPauses = 5;
constexpr std::chrono::microseconds kPause(400);
// Other work may finish while the awaited work is stuck, so the caller gets to
// look again this often.
constexpr std::chrono::milliseconds kSlice(50);

}  // namespace

bool HostWaits::PlanFor(Fence& work) {
  pool_.deferred.AddFencesTo(work);
  pool_.cache.AddFencesTo(work);
  pool_.aliases.AddFencesTo(work, /*only_broken=*/true);
  const auto await = [&fences = pool_.fences, work] {
    return fences.Await(work);
  };
  return (!work.empty() && Plan(kSlice, await)) || PlanForDevice() ||
         PlanPause(work);
}

bool HostWaits::PlanForDevice(uint64_t bytes) {
  return pool_.deferred.BlockedBytes().by_unrecorded_streams > bytes &&
         !std::exchange(awaited_device_, true) &&
         Plan(pool_.options.work_wait, [&fences = pool_.fences] {
           return fences.AwaitDeviceBesideCaptures();
         });
}

// A driver tells of a graph's end a little later, and even on an idle stream an
// event takes a moment to finish.
bool HostWaits::PlanPause(const Fence& work) {
  const Statistics now = CountAll(pool_);
  if ((work.empty() && now.graph_bytes + now.pending_bytes == 0) ||
      pauses_ == kMostPauses || !pool_.pages.AskFreeBytes().ok()) {
    return false;
  }
  ++pauses_;
  awaited_device_ =
      false;  // A graph that has since died may have prevented it.
  planned_ = [] { std::this_thread::sleep_for(kPause); };
  return true;
}

bool HostWaits::Plan(Clock::duration slice,
                     std::function<absl::Status()> wait) {
  if (!deadline_) deadline_ = Clock::now() + pool_.options.work_wait;
  const Clock::duration limit = std::min(slice, *deadline_ - Clock::now());
  const bool allowed = pool_.options.cross_stream_waits && limit.count() > 0;
  if (waits_ == kMostWaits || !(allowed || unbounded_)) return false;
  planned_ = [this, limit, wait = std::move(wait)] {
    if (unbounded_) wait().IgnoreError();
    if (unbounded_ || pool_.fences.WaitAtMost(limit, wait)) ++waits_;
  };
  return true;
}

bool HostWaits::MakePlanned() {
  if (!planned_) return false;
  std::exchange(planned_, nullptr)();
  return true;
}

}  // namespace headroom
