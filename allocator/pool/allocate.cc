// The full path of a request, from its checks to its block or its refusal.

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/heap.h"
#include "allocator/pool/call_stack.h"
#include "allocator/pool/inspect.h"
#include "allocator/pool/miss.h"
#include "allocator/pool/owners.h"
#include "allocator/pool/pool.h"
#include "allocator/pool/watches.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {

absl::StatusOr<void*> Pool::Allocate(size_t bytes, Stream stream,
                                     size_t alignment) {
  if (!std::has_single_bit(alignment) || alignment > kGiB) {
    return absl::InvalidArgumentError(absl::StrCat(
        "alignment ", alignment, " is not a power of two of at most 1 GiB"));
  }
  if (bytes == 0) return nullptr;
  if (warm_.Detoured(WarmPath::kLost | WarmPath::kForked)) return Health();
  const Request request = {
      .bytes = bytes,
      .alignment = std::max(alignment, kQuantum),
      .owner = parts_.options.stacks ? CallStackOwner(nullptr) : current_tag,
      .stream = stream.value()};

  if (FailureIsDue()) {
    OutOfMemory failure = DescribeFailure(parts_, request, {});
    failure.cause = Cause::kInjected;
    failure.shortfall_bytes = 0;
    return Refuse(failure, request);
  }
  void* block = nullptr;
  if (bytes <= kMaxBytes && !warm_.Detoured(WarmPath::kOverLimit)) {
    block = warm_.TryPlace(request, stream);
  }
  if (block == nullptr) {
    const absl::StatusOr<void*> served = Serve(request, stream);
    // A sticky error makes every step fail, and must not pass for a full
    // device.
    if (!served.ok()) return Health().ok() ? served.status() : Health();
    block = *served;
  }
  if (warm_.Detoured(WarmPath::kObserved)) {
    observers_.OnAllocate({ToAddress(block), bytes}, stream, request.owner);
  }
  if (warm_.Detoured(WarmPath::kAfterRefusal)) watches_.OnAllocate();
  return block;
}

absl::StatusOr<void*> Pool::Serve(const Request& request, Stream stream) {
  HEADROOM_ASSIGN_OR_RETURN(const StreamState state,
                            parts_.fences.Observe(stream));
  absl::StatusOr<void*> result = nullptr;
  Refusal refusal;
  const auto settled = [&] {
    if (request.bytes > kMaxBytes ||
        (warm_.Detoured(WarmPath::kOverLimit) && !ShrinkToLimit())) {
      return false;
    }
    Miss miss = {parts_, request, state};
    const absl::Status status = miss.Run();
    result = status.ok() ? absl::StatusOr<void*>(miss.block) : status;
    refusal = miss.refusal;
    return !status.ok() || miss.block != nullptr;
  };
  const auto describe = [&] {
    return DescribeFailure(parts_, request, refusal);
  };
  if (settled()) return result;

  OutOfMemory failure = describe();
  // No free can help a request that is larger than the pool may ever be.
  if (!RequestsAreOptional() &&
      request.bytes <= std::min(failure.limit_bytes, failure.capacity_bytes) &&
      (callbacks_.any() || parts_.options.oom_wait.count() > 0)) {
    if (callbacks_.RunUntil(describe, settled)) return result;
    // Polling keeps the warm free path clear of any signalling.
    using Clock = std::chrono::steady_clock;
    for (const auto deadline = Clock::now() + parts_.options.oom_wait;
         Clock::now() < deadline;) {
      std::this_thread::sleep_for(std::chrono::microseconds(500));
      if (settled()) return result;
    }
    failure = describe();
  }
  return Refuse(failure, request);
}

absl::Status Pool::Refuse(const OutOfMemory& failure, const Request& request) {
  HEADROOM_RETURN_IF_ERROR(Health());
  if (RequestsAreOptional()) return failure.ToStatus();
  {
    const Hold hold(parts_.mutex);
    parts_.last_failure = failure;
    ++parts_.failures;
  }
  watches_.OnRefusal(failure);
  observers_.OnFailure(failure, Stream::FromValue(request.stream),
                       request.owner);
  return failure.ToStatus();
}

bool Pool::FailureIsDue() {
  if (!warm_.Detoured(WarmPath::kInjecting)) return false;
  uint64_t left = requests_until_failure_;
  while (left > 0 &&
         !requests_until_failure_.compare_exchange_weak(left, left - 1)) {
  }
  if (left == 1) warm_.SetDetour(WarmPath::kInjecting, false);
  return left == 1;
}

void Pool::FailNthAllocation(uint64_t n) {
  requests_until_failure_ = n;
  warm_.SetDetour(WarmPath::kInjecting, n > 0);
}

}  // namespace headroom
