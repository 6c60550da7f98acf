// The full path of a request, from its checks to its block or its refusal.

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <thread>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/heap.h"
#include "allocator/pool/call_stack.h"
#include "allocator/pool/grower.h"
#include "allocator/pool/ordering.h"
#include "allocator/pool/owners.h"
#include "allocator/pool/pool.h"
#include "allocator/report/trace_writer.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/snapshot.h"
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
  if (Detoured(kLost | kForked)) return Health();
  const Request request = {
      .bytes = bytes,
      .alignment = std::max(alignment, kQuantum),
      .owner = options_.stacks ? CallStackOwner(nullptr) : current_tag,
      .stream = stream.value()};

  if (FailureIsDue()) return Refuse(request, stream, /*injected=*/true);

  void* block = nullptr;
  if (bytes <= kMaxBytes) {
    if (!Detoured(kOverLimit)) block = TryPlace(request, stream);
    if (block == nullptr) {
      const Placed served = Serve(request, stream);
      if (!served.ok()) return Health().ok() ? served.status() : Health();
      block = *served;
    }
  }
  if (block == nullptr) return Refuse(request, stream, /*injected=*/false);

  if (Detoured(kObserved)) {
    const Range range = {ToAddress(block), bytes};
    backend_.annotator->OnAllocate(range);
    if (trace_) trace_->Write(TraceWriter::Action::kAllocate, range, stream);
  }
  return block;
}

Placed Pool::Serve(const Request& request, Stream stream) {
  HEADROOM_ASSIGN_OR_RETURN(const StreamState state, ordering_.Observe(stream));
  Placed placed;
  const auto settled = [&] {
    placed = Miss(request, state);
    return !placed.ok() || *placed != nullptr;
  };
  if (settled()) return placed;

  callbacks_.RunUntil([&] { return *DescribeFailure(request).failure; },
                      settled);
  if (!placed.ok() || *placed != nullptr) return placed;

  // Polling keeps the warm free path clear of any signalling.
  const auto deadline = std::chrono::steady_clock::now() + options_.oom_wait;
  while (std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::microseconds(500));
    if (settled()) break;
  }
  return placed;
}

absl::Status Pool::Refuse(const Request& request, Stream stream,
                          bool injected) {
  Snapshot snapshot = DescribeFailure(request);
  // A sticky error makes every step fail, and must not pass for a full device.
  HEADROOM_RETURN_IF_ERROR(Health());
  OutOfMemory& failure = *snapshot.failure;
  if (injected) {
    failure.cause = Cause::kInjected;
    failure.shortfall_bytes = 0;
  }
  {
    const Hold hold(mutex_);
    snapshot.statistics.failures = ++failures_;
    last_failure_ = failure;
  }
  if (trace_) {
    trace_->Write(TraceWriter::Action::kFailure, {0, request.bytes}, stream);
  }
  if (!options_.dump_on_oom.empty()) {
    if (const absl::Status written = snapshot.WriteTo(options_.dump_on_oom);
        !written.ok()) {
      absl::FPrintF(stderr, "headroom: %s\n", written.message());
    }
  }
  return failure.ToStatus();
}

bool Pool::FailureIsDue() {
  if (!Detoured(kInjecting)) return false;
  uint64_t left = requests_until_failure_;
  while (left > 0 &&
         !requests_until_failure_.compare_exchange_weak(left, left - 1)) {
  }
  if (left == 1) detours_ &= ~kInjecting;
  return left == 1;
}

void Pool::FailNthAllocation(uint64_t n) {
  requests_until_failure_ = n;
  if (n > 0) {
    detours_ |= kInjecting;
  } else {
    detours_ &= ~kInjecting;
  }
}

}  // namespace headroom
