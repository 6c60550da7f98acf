// The public face of a pool.

#include "headroom/allocator.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/inspect.h"
#include "allocator/pool/parts.h"
#include "allocator/pool/pool.h"
#include "allocator/pool/warm_path.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// The pool is whole after a bad_alloc, which becomes a status here. That status
// was made beforehand, since making one needs memory.
const absl::Status& kHostOutOfMemory = *new absl::Status(
    absl::InternalError("the host has no memory for the allocator's records"));

template <typename Call>
[[gnu::noinline]] auto Guarded(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (const BadAlloc&) {
    throw;  // From a release callback.
  } catch (const std::bad_alloc&) {
    return kHostOutOfMemory;
  }
}

// Runs `change` on the stream's state, with the mutex held.
template <typename Change>
absl::Status WithStream(Parts& parts, Stream stream, Change change) {
  return Guarded([&]() -> absl::Status {
    HEADROOM_ASSIGN_OR_RETURN(const StreamState state,
                              parts.fences.Observe(stream));
    const Hold hold(parts.mutex);
    return change(state);
  });
}

}  // namespace

WarmPath& WarmPathOf(Allocator& allocator) { return PoolOf(allocator).warm(); }

void HandOverTrace(Allocator& from, Allocator& to) {
  Observers& observers = PoolOf(to).observers();
  observers.TakeTraceFrom(PoolOf(from).observers());
  WarmPathOf(to).SetDetour(WarmPath::kObserved, observers.watch_every_call());
}

absl::StatusOr<std::unique_ptr<Allocator>> Allocator::Create(
    const Options& options) {
  HEADROOM_ASSIGN_OR_RETURN(auto pool, Pool::Open(options));
  return absl::WrapUnique(new Allocator(std::move(pool)));
}

Allocator::Allocator(std::unique_ptr<Pool> pool) : pool_(std::move(pool)) {}

Allocator::~Allocator() {
  // In a forked child, the memory and the trace still belong to the parent.
  if (pool_->forked()) std::ignore = pool_.release();
}

absl::StatusOr<void*> Allocator::AllocateRaw(size_t bytes, Stream stream,
                                             size_t alignment) {
  if (alignment == kDefaultAlignment) [[likely]] {
    if (void* block = pool_->warm().TryAllocate(bytes, stream)) return block;
  }
  return Guarded(
      [=, this] { return pool_->Allocate(bytes, stream, alignment); });
}

absl::Status Allocator::Free(void* pointer, Stream stream) {
  if (pool_->warm().TryFree(pointer, stream)) [[likely]] {
    return absl::OkStatus();
  }
  return Guarded([=, this] { return pool_->Free(pointer, stream); });
}

absl::Status Allocator::FreeFinished(void* pointer) {
  if (pool_->warm().TryFree(pointer, Stream::None())) return absl::OkStatus();
  return Guarded([&] { return pool_->FreeFinished(pointer); });
}

absl::Status Allocator::FreeAfterDevice(void* pointer) {
  return Guarded([&] { return pool_->FreeAfterDevice(pointer); });
}

absl::Status Allocator::RecordStream(void* pointer, Stream stream) {
  return Guarded([&] { return pool_->RecordStream(pointer, stream); });
}

std::optional<size_t> Allocator::SizeOf(const void* pointer) const {
  if (pool_->forked()) return std::nullopt;
  Arena* home = pool_->parts().pages.HomeOf(ToAddress(pointer));
  if (home == nullptr) return std::nullopt;
  const std::optional<Arena::Block> block = home->Find(ToAddress(pointer));
  return block ? std::optional(block->requested.size) : std::nullopt;
}

absl::Status Allocator::AttachStream(Stream stream) {
  HEADROOM_RETURN_IF_ERROR(pool_->Health());
  Parts& parts = pool_->parts();
  return WithStream(parts, stream, [&](const StreamState& state) {
    return parts.arenas.Attach(state);
  });
}

absl::Status Allocator::DetachStream(Stream stream) {
  // A lost pool touches no stream again, so there is nothing to undo.
  if (!pool_->Health().ok() || stream.is_legacy() || stream.is_none()) {
    return absl::OkStatus();
  }
  Parts& parts = pool_->parts();
  return WithStream(parts, stream, [&](const StreamState& state) {
    const absl::Status detached = parts.arenas.Detach(state);
    return detached.ok() ? parts.deferred.Retire(state) : detached;
  });
}

absl::Status Allocator::EnablePeerAccess(int peer_device) {
  HEADROOM_RETURN_IF_ERROR(pool_->Health());
  const Hold hold(pool_->parts().mutex);
  return Guarded(
      [&] { return pool_->parts().pages.EnablePeerAccess(peer_device); });
}

absl::Status Allocator::SynchronizeDevice() {
  HEADROOM_RETURN_IF_ERROR(pool_->Health());
  return Guarded([&] { return pool_->parts().fences.SynchronizeDevice(); });
}

absl::Status Allocator::SetLimit(uint64_t bytes) {
  return Guarded([&] { return pool_->SetLimit(bytes); });
}

absl::StatusOr<TrimResult> Allocator::Trim() {
  return Guarded([&] { return pool_->Trim(); });
}

Allocator::CallbackId Allocator::AddReleaseCallback(ReleaseCallback callback) {
  return pool_->callbacks().Add(std::move(callback));
}

void Allocator::RemoveReleaseCallback(CallbackId id) {
  pool_->callbacks().Remove(id);
}

void Allocator::FailNthAllocation(uint64_t n) { pool_->FailNthAllocation(n); }

const Options& Allocator::options() const { return pool_->parts().options; }

Statistics Allocator::GetStatistics() const {
  if (pool_->forked()) return {};
  const Hold hold(pool_->parts().mutex);
  return CountAll(pool_->parts());
}

std::vector<OwnerStatistics> Allocator::UsageByOwner() const {
  if (pool_->forked()) return {};
  return headroom::UsageByOwner(pool_->parts());
}

void Allocator::ResetPeaks() {
  if (pool_->forked()) return;
  Parts& parts = pool_->parts();
  const Hold hold(parts.mutex);
  parts.pages.ResetPeak();
  parts.meter.ResetPeaks();
}

absl::StatusOr<uint64_t> Allocator::AvailableBytes() const {
  HEADROOM_RETURN_IF_ERROR(pool_->Health());
  Parts& parts = pool_->parts();
  const Hold hold(parts.mutex);
  HEADROOM_ASSIGN_OR_RETURN(const uint64_t free, parts.pages.AskFreeBytes());
  const Statistics now = CountAll(parts);
  const uint64_t reachable =
      RoundDown(now.reserved_bytes + free, parts.pages.traits().granularity);
  return ExcessOver(std::min(parts.Ceiling(), reachable),
                    now.in_use_bytes + now.graph_bytes);
}

std::optional<OutOfMemory> Allocator::LastFailure() const {
  if (pool_->forked()) return std::nullopt;
  const Hold hold(pool_->parts().mutex);
  return pool_->parts().last_failure;
}

Snapshot Allocator::TakeSnapshot() const {
  if (!pool_->forked()) return headroom::TakeSnapshot(pool_->parts());
  return {.backend = BackendName(options().backend),
          .device = options().device};
}

absl::Status Allocator::CheckInvariants() const {
  if (pool_->forked()) return pool_->Health();
  Parts& parts = pool_->parts();
  const Hold hold(parts.mutex);
  if (parts.pages.ledger().reserved_bytes > parts.limit &&
      !pool_->warm().Detoured(WarmPath::kOverLimit)) {
    return absl::InternalError("corrupt pool: the limit is exceeded");
  }
  return headroom::CheckInvariants(parts);
}

}  // namespace headroom
