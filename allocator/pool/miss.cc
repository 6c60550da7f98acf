// The steps taken when a stream has no chunk at hand, cheapest first.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/grower.h"
#include "allocator/pool/ordering.h"
#include "allocator/pool/pool.h"
#include "headroom/status_macros.h"

// Returns from the caller unless the step found no way.
#define HEADROOM_TRY_STEP(...)                                           \
  if (Placed placed = (__VA_ARGS__); !placed.ok() || *placed != nullptr) \
  return placed

namespace headroom {
namespace {

// Chunks that might fit, looked at before moving on to a dearer step.
constexpr int kPatience = 256;
// A borrowed block costs a few events and never turns warm. After this many, a
// remap has paid for itself.
constexpr int kBorrowingsPerRemap = 64;
// One wait frees deferred blocks and the next unmaps them. More are needed only
// when other threads take what a wait set free.
constexpr int kHostWaits = 8;

void* PlaceIn(Arena& arena, const Request& request, Lane lane) {
  const Hold hold(arena.lock);
  const Chunk* chunk = arena.heap.Place(request, lane, kPatience);
  return chunk != nullptr ? ToPointer(chunk->address) : nullptr;
}

}  // namespace

Placed Pool::Miss(const Request& request, const StreamState& state) {
  const Hold hold(mutex_);
  if (Detoured(kOverLimit)) {
    deferred_.Reap(&state, /*thorough=*/true);
    Shrink(limit_, /*insist=*/false);
    if (Detoured(kOverLimit)) return nullptr;
  }
  for (int waits = 0;; ++waits) {
    bool worth_waiting = true;
    HEADROOM_TRY_STEP(Attempt(request, state, worth_waiting));
    if (!worth_waiting || waits == kHostWaits) return nullptr;
    // The first pass may have failed on a passing refusal by the driver.
    if (!AwaitQueuedWork(/*insist=*/false) && waits > 0) return nullptr;
  }
}

Placed Pool::Attempt(const Request& request, const StreamState& state,
                     bool& worth_waiting) {
  const absl::StatusOr<Caller> caller = arenas_.Resolve(state);
  if (absl::IsResourceExhausted(caller.status())) return nullptr;
  HEADROOM_RETURN_IF_ERROR(caller.status());
  Arena& arena = *caller->arena;

  deferred_.Reap(&state, /*thorough=*/false);
  if (!arenas_.PayDebts(*caller)) return nullptr;
  HEADROOM_TRY_STEP(PlaceIn(arena, request, request.lane()));

  evictor_.Reap();
  HEADROOM_ASSIGN_OR_RETURN(const Budget budget, CurrentBudget());
  HEADROOM_TRY_STEP(grower_.Grow(arena, request, budget, budget.soft));

  // A request that cannot fit fails at once, and leaves the cache as it is.
  worth_waiting = LiveBytes() + request.size() <= budget.hard;
  if (!worth_waiting) return nullptr;
  return Squeeze(*caller, request, budget);
}

Placed Pool::Squeeze(const Caller& caller, const Request& request,
                     const Budget& budget) {
  Arena& arena = *caller.arena;
  deferred_.Reap(&caller, /*thorough=*/true);
  HEADROOM_TRY_STEP(PlaceIn(arena, request, request.lane()));
  if (ordering_.cross_stream_waits()) {
    deferred_.FreeOnCredit();
    if (!arenas_.PayDebts(caller)) return nullptr;
  }

  if (arena.borrowings < kBorrowingsPerRemap) {
    HEADROOM_TRY_STEP(Borrow(caller, request, request.lane()));
  }
  HEADROOM_TRY_STEP(grower_.Remap(caller, request, budget));
  arena.borrowings = 0;
  HEADROOM_TRY_STEP(Borrow(caller, request, Lane::kLarge));
  HEADROOM_TRY_STEP(Borrow(caller, request, Lane::kSmall));

  // What is left is to hand the cache back and start afresh. Whatever is still
  // busy goes after a host wait.
  evictor_.Evict(kMaxBytes);
  return grower_.Grow(arena, request, budget, budget.hard);
}

// A borrowed block stays in the lender's addresses, and returns there.
void* Pool::Borrow(const Caller& caller, const Request& request, Lane lane) {
  if (void* own = PlaceIn(*caller.arena, request, lane)) return own;
  // A graph's blocks must come from addresses that it can keep.
  if (caller.arena->is_private()) return nullptr;
  for (Arena* lender : arenas_.all()) {
    if (lender == caller.arena || lender->is_private()) continue;
    void* block = PlaceIn(*lender, request, lane);
    if (block == nullptr) continue;
    std::optional<Events> work = arenas_.WorkOn(*lender);
    if (work &&
        (ordering_.Finished(*work) || ordering_.OrderAfter(caller, *work))) {
      ++caller.arena->borrowings;
      return block;
    }
    const Hold hold(lender->lock);
    lender->heap.Undo(ToAddress(block));
  }
  return nullptr;
}

absl::StatusOr<Budget> Pool::CurrentBudget() {
  HEADROOM_ASSIGN_OR_RETURN(const uint64_t free, backend_.memory->FreeBytes());
  const Memory::Traits& traits = holdings_.traits();
  const auto allowing = [&, limit = limit_](uint64_t more) {
    return RoundDown(std::min(limit, holdings_.ledger().reserved_bytes + more),
                     traits.granularity);
  };
  return Budget{
      .hard = allowing(free),
      .soft = allowing(ExcessOver(
          free, options_.device_reserve.value_or(traits.default_reserve)))};
}

bool Pool::AwaitQueuedWork(bool insist) {
  Events events;
  const uint64_t ticket = evictor_.AppendEvents(events);
  deferred_.AppendEvents(events);
  for (const Arena* arena : arenas_.all()) {
    events.insert(events.end(), arena->debts.begin(), arena->debts.end());
  }
  if (events.empty()) return false;
  mutex_.unlock();
  const bool finished =
      insist ? ordering_.Await(events).ok() : ordering_.AwaitIfAllowed(events);
  mutex_.lock();
  if (finished) evictor_.Awaited(ticket);
  evictor_.Reap();
  return finished;
}

void Pool::Shrink(uint64_t target, bool insist) {
  const auto excess = [&] {
    return ExcessOver(holdings_.ledger().reserved_bytes, target);
  };
  for (int waits = 0; excess() > 0 && waits < kHostWaits; ++waits) {
    deferred_.Reap(nullptr, /*thorough=*/true);
    const uint64_t before = excess();
    evictor_.Evict(before);
    if (excess() > 0 && !AwaitQueuedWork(insist) && excess() == before) break;
  }
  if (holdings_.ledger().reserved_bytes <= limit_) detours_ &= ~kOverLimit;
}

}  // namespace headroom

#undef HEADROOM_TRY_STEP
