// A pool's life, and the calls that change its streams and its limit.

#include "allocator/pool/pool.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "allocator/backend/backend.h"
#include "allocator/backend/process.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/grower.h"
#include "allocator/pool/ordering.h"
#include "allocator/report/trace_writer.h"
#include "headroom/allocator.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

absl::StatusOr<Backend> OpenBackend(Options& options) {
  const bool cuda = NeedsCuda(options.backend);
  if (options.device == kCurrentDevice) {
    options.device = cuda ? CurrentCudaDevice() : 0;
  }
  if (cuda) return OpenCudaBackend(options);
  if (options.device != 0) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no device ", options.device, "; the ",
                     BackendName(options.backend), " backend has only 0"));
  }
  if (options.backend == BackendKind::kHost) return OpenHostBackend(options);
  return OpenDryBackend(options);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pool>> Pool::Open(Options options) {
  HEADROOM_ASSIGN_OR_RETURN(Backend backend, OpenBackend(options));
  ProcessWatch::AnnounceExitFirst();
  for (std::string* path : {&options.record, &options.dump_on_oom}) {
    absl::StrReplaceAll(
        {{"%d", absl::StrCat(options.device)}, {"%p", absl::StrCat(getpid())}},
        path);
  }
  std::unique_ptr<TraceWriter> trace;
  if (!options.record.empty()) {
    HEADROOM_ASSIGN_OR_RETURN(trace, TraceWriter::Open(options.record));
  }
  return absl::WrapUnique(
      new Pool(std::move(options), std::move(backend), std::move(trace)));
}

Pool::Pool(Options options, Backend backend, std::unique_ptr<TraceWriter> trace)
    : options_(std::move(options)),
      backend_(std::move(backend)),
      trace_(std::move(trace)),
      limit_(std::min(options_.limit.value_or(holdings_.traits().default_limit),
                      kMaxBytes)) {
  if (trace_ || options_.stacks || options_.annotate) detours_ |= kObserved;
  FailNthAllocation(options_.fail_nth);
  watch_.emplace([this](ProcessEvent event) { OnProcessEvent(event); });
}

Pool::~Pool() {
  watch_.reset();
  ReportLeaks();
  if (!Trim().ok()) return;
  // Blocks that were never freed have work that no event covers.
  const Statistics left = GetStatistics();
  if (left.in_use_bytes + left.pending_bytes > 0 && !SynchronizeDevice().ok()) {
    return;
  }
  const Hold hold(mutex_);
  deferred_.Reap(nullptr, /*thorough=*/true);
  for (const Arena* arena : arenas_.all()) {
    if (!arena->is_private() && !deferred_.GraphHolds(*arena)) {
      holdings_.DropAll(*arena);
    }
  }
}

absl::Status Pool::Health() {
  if (forked()) {
    return absl::FailedPreconditionError(
        "an allocator cannot be used in a forked child; create a new one");
  }
  absl::Status health = backend_.streams->Health();
  if (!health.ok()) detours_ |= kLost;
  return health;
}

void Pool::OnProcessEvent(ProcessEvent event) {
  if (event == ProcessEvent::kForked) detours_ |= kForked;
  if (forked()) return;
  if (trace_) trace_->StopBuffering();
  ReportLeaks();
}

void Pool::TakeTraceFrom(Pool& predecessor) {
  trace_ = std::move(predecessor.trace_);
  if (trace_) detours_ |= kObserved;
}

absl::Status Pool::AttachStream(Stream stream) {
  HEADROOM_RETURN_IF_ERROR(Health());
  HEADROOM_ASSIGN_OR_RETURN(const StreamState state, ordering_.Observe(stream));
  const Hold hold(mutex_);
  return arenas_.Attach(state);
}

absl::Status Pool::DetachStream(Stream stream) {
  // A lost pool touches no stream again, so there is nothing to undo.
  if (!Health().ok() || stream.is_legacy() || stream.is_none())
    return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const StreamState state, ordering_.Observe(stream));
  const Hold hold(mutex_);
  HEADROOM_RETURN_IF_ERROR(arenas_.Detach(state));
  return deferred_.Retire(state);
}

absl::Status Pool::EnablePeerAccess(int peer_device) {
  HEADROOM_RETURN_IF_ERROR(Health());
  const Hold hold(mutex_);
  return holdings_.EnablePeerAccess(peer_device);
}

absl::Status Pool::SynchronizeDevice() {
  HEADROOM_RETURN_IF_ERROR(Health());
  uint64_t ticket = 0;
  {
    const Hold hold(mutex_);
    ticket = deferred_.Ticket();
  }
  HEADROOM_RETURN_IF_ERROR(backend_.streams->SynchronizeDevice());
  const Hold hold(mutex_);
  deferred_.DeviceAwaited(ticket);
  return absl::OkStatus();
}

absl::Status Pool::SetLimit(uint64_t bytes) {
  HEADROOM_RETURN_IF_ERROR(Health());
  const Hold hold(mutex_);
  limit_ = std::min(bytes, kMaxBytes);
  if (holdings_.ledger().reserved_bytes > limit_) detours_ |= kOverLimit;
  Shrink(limit_, /*insist=*/false);
  return Health();
}

absl::StatusOr<TrimResult> Pool::Trim() {
  HEADROOM_RETURN_IF_ERROR(Health());
  const Hold hold(mutex_);
  const uint64_t before = holdings_.ledger().reserved_bytes;
  Shrink(0, /*insist=*/true);
  HEADROOM_RETURN_IF_ERROR(Health());
  for (Arena* arena : arenas_.all()) arena->small_bytes = 0;
  const Statistics after = CountAll();
  return TrimResult{.released_bytes = ExcessOver(before, after.reserved_bytes),
                    .in_use_bytes = after.in_use_bytes,
                    .part_used_bytes = after.cached_bytes,
                    .pending_bytes = after.pending_bytes,
                    .graph_bytes = after.graph_bytes};
}

absl::StatusOr<uint64_t> Pool::AvailableBytes() {
  HEADROOM_RETURN_IF_ERROR(Health());
  const Hold hold(mutex_);
  HEADROOM_ASSIGN_OR_RETURN(const Budget budget, CurrentBudget());
  const Statistics now = CountAll();
  return ExcessOver(budget.hard, now.in_use_bytes + now.graph_bytes);
}

}  // namespace headroom
