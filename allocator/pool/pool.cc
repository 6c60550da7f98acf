// A pool's life and its limit.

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
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/host_waits.h"
#include "allocator/pool/inspect.h"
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

// Returns cached memory until the reserved bytes are within `target`.
void Shrink(Parts& pool, uint64_t target, HostWaits waits) {
  do {
    const Hold hold(pool.mutex);
    const uint64_t& reserved = pool.pages.ledger().reserved_bytes;
    pool.deferred.FreeFinished();
    pool.cache.Tidy();
    pool.cache.Release(
        ExcessOver(reserved, target + pool.cache.leaving_bytes()));
    pool.aliases.Prune(target == 0 ? 0 : kMaxBytes);
    if (target > 0 && reserved <= target) return;
    Fence work;
    if (target == 0) pool.aliases.AddFencesTo(work, /*only_broken=*/false);
    waits.PlanFor(work);
  } while (waits.MakePlanned());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pool>> Pool::Open(Options options) {
  HEADROOM_ASSIGN_OR_RETURN(Backend backend, OpenBackend(options));
  for (std::string* path : {&options.record, &options.dump_on_oom}) {
    absl::StrReplaceAll(
        {{"%d", absl::StrCat(options.device)}, {"%p", absl::StrCat(getpid())}},
        path);
  }
  std::unique_ptr<TraceWriter> trace;
  if (!options.record.empty()) {
    HEADROOM_ASSIGN_OR_RETURN(trace,
                              TraceWriter::Open(options.record, OwnerName));
  }
  return absl::WrapUnique(
      new Pool(std::move(options), std::move(backend), std::move(trace)));
}

Pool::Pool(Options options, Backend backend, std::unique_ptr<TraceWriter> trace)
    : parts_(std::move(options), std::move(backend)),
      observers_(parts_, std::move(trace)) {
  warm_.SetDetour(WarmPath::kObserved, observers_.watch_every_call());
  FailNthAllocation(parts_.options.fail_nth);
  watch_.emplace([this](ProcessEvent event) {
    if (event == ProcessEvent::kForked) {
      warm_.SetDetour(WarmPath::kForked, true);
    }
    if (!forked()) observers_.OnEnd();
  });
}

Pool::~Pool() {
  watch_.reset();
  observers_.OnEnd();
  const absl::StatusOr<TrimResult> left = Trim();
  if (!left.ok()) return;
  // Blocks that were never freed have work that no event covers.
  if (left->in_use_bytes + left->pending_bytes > 0 &&
      !parts_.fences.SynchronizeDevice().ok()) {
    return;
  }
  const Hold hold(parts_.mutex);
  parts_.deferred.FreeFinished();
  // A page that a graph uses through an alias stays, by that mapping.
  const auto drop = [&](const Arena& arena) {
    if (!arena.is_private() && !parts_.deferred.GraphHolds(arena)) {
      parts_.pages.DropAll(arena);
    }
  };
  drop(parts_.aliases.arena());
  for (const Arena* arena : parts_.arenas.all()) drop(*arena);
}

absl::Status Pool::Health() {
  if (forked()) {
    return absl::FailedPreconditionError(
        "an allocator cannot be used in a forked child; create a new one");
  }
  absl::Status health = parts_.backend.streams->Health();
  if (!health.ok()) warm_.SetDetour(WarmPath::kLost, true);
  return health;
}

bool Pool::ShrinkToLimit() {
  uint64_t limit = 0;
  {
    const Hold hold(parts_.mutex);
    limit = parts_.limit;
  }
  Shrink(parts_, limit, HostWaits(parts_));
  const Hold hold(parts_.mutex);
  const bool over = parts_.pages.ledger().reserved_bytes > parts_.limit;
  warm_.SetDetour(WarmPath::kOverLimit, over);
  return !over;
}

absl::Status Pool::SetLimit(uint64_t bytes) {
  HEADROOM_RETURN_IF_ERROR(Health());
  {
    const Hold hold(parts_.mutex);
    parts_.limit = std::min(bytes, kMaxBytes);
    if (parts_.pages.ledger().reserved_bytes <= parts_.limit) {
      warm_.SetDetour(WarmPath::kOverLimit, false);
      return absl::OkStatus();
    }
    warm_.SetDetour(WarmPath::kOverLimit, true);
  }
  if (!ShrinkToLimit()) {
    callbacks_.RunUntil([&] { return DescribeFailure(parts_, {}, {}); },
                        [&] { return ShrinkToLimit(); });
  }
  return Health();
}

absl::StatusOr<TrimResult> Pool::Trim() {
  HEADROOM_RETURN_IF_ERROR(Health());
  const auto count = [&] {
    const Hold hold(parts_.mutex);
    return CountAll(parts_);
  };
  const uint64_t before = count().reserved_bytes;
  Shrink(parts_, 0, HostWaits(parts_, /*unbounded=*/true));
  HEADROOM_RETURN_IF_ERROR(Health());
  const Statistics after = count();
  return TrimResult{.released_bytes = ExcessOver(before, after.reserved_bytes),
                    .in_use_bytes = after.in_use_bytes,
                    .part_used_bytes = after.cached_bytes,
                    .pending_bytes = after.pending_bytes,
                    .graph_bytes = after.graph_bytes};
}

}  // namespace headroom
