#include "allocator/pool/arena_table.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/ordering.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {
namespace {

// Beyond this many arenas, a new stream shares the addresses of an idle one.
constexpr size_t kComfortableArenas = 64;
// How many departed streams are remembered before all are forgotten.
constexpr size_t kStreamsRemembered = 4096;

absl::Status ExpectAttachable(const StreamState& state) {
  if (state.stream.is_per_thread()) {
    return absl::InvalidArgumentError(
        "the per-thread stream cannot be attached: no other thread can name "
        "it");
  }
  if (state.id == kUnknownStreamId) {
    return absl::InvalidArgumentError(
        "a stream cannot be attached or detached while it is capturing");
  }
  return absl::OkStatus();
}

}  // namespace

ArenaTable::ArenaTable(Ordering& ordering)
    : streams_(ordering.streams()), ordering_(ordering) {
  const auto add_permanent = [&](Arena& arena, Stream stream, StreamId id) {
    bound_[id] = all_.emplace_back(&arena);
    const Hold hold(arena.lock);
    arena.id = arena.warm_id = id;
    arena.stream = stream;
    arena.attached_handle = stream.value();
  };
  add_permanent(legacy_, Stream::Legacy(), kLegacyStreamId);
  add_permanent(streamless_, Stream::None(), kNoStreamId);
}

absl::StatusOr<Caller> ArenaTable::Resolve(const StreamState& state) {
  if (state.id == kUnknownStreamId) {
    HEADROOM_ASSIGN_OR_RETURN(Arena * arena, ResolveCapturing(state));
    return Caller{state, arena};
  }
  if (!bound_.contains(state.id)) {
    HEADROOM_ASSIGN_OR_RETURN(Event event, streams_.NewEvent(state.stream));
    Arena& arena = Vacate(displaced_.erase(state.id) > 0);
    bound_[state.id] = &arena;
    if (last_ids_.size() >= kStreamsRemembered) last_ids_.clear();
    last_ids_[state.stream.value()] = state.id;
    const Hold hold(arena.lock);
    arena.id = arena.warm_id = state.id;
    arena.stream = state.stream;
    arena.event = std::move(event);
  }
  Arena* arena = bound_[state.id];
  by_id_[state.id % kSlots].store(arena, std::memory_order_release);
  return Caller{state, arena};
}

// Within a capture only work on the same stream is known to be in order, so
// each stream of it gets an arena.
absl::StatusOr<Arena*> ArenaTable::ResolveCapturing(const StreamState& state) {
  if (state.capture != Capture::kActive) {
    return absl::FailedPreconditionError(
        "the stream's graph capture was invalidated; end it before allocating");
  }
  for (Arena* arena : all_) {
    if (arena->is_private() && arena->capture_id == state.graph.capture_id &&
        arena->stream == state.stream) {
      return arena;
    }
  }
  HEADROOM_ASSIGN_OR_RETURN(auto graph, streams_.Watch(state.graph));
  // A graph keeps all of its arena, so it must not inherit a large cache.
  const auto spent = std::ranges::find_if(all_, [&](Arena* arena) {
    return arena->id == kUnknownStreamId && TryUnbind(*arena, false);
  });
  Arena& arena = spent != all_.end() ? **spent : AddArena();
  const Hold hold(arena.lock);
  arena.stream = state.stream;
  arena.graph = std::move(graph);
  arena.capture_id = state.graph.capture_id;
  return &arena;
}

// Nothing says when a stream is destroyed, so a new stream takes over the cache
// of one that looks finished. A stream that comes back after losing its arena
// displaces nobody, or two could take turns for ever.
Arena& ArenaTable::Vacate(bool for_returning_stream) {
  const bool crowded = all_.size() >= kComfortableArenas;
  for (Arena* arena : all_) {
    const bool unbound = arena->id == kUnknownStreamId;
    if ((unbound || crowded || !for_returning_stream) &&
        TryUnbind(*arena, unbound || crowded)) {
      return *arena;
    }
  }
  return AddArena();
}

Arena& ArenaTable::AddArena() {
  return *all_.emplace_back(
      owned_.emplace_back(std::make_unique<Arena>()).get());
}

bool ArenaTable::TryUnbind(Arena& arena, bool even_with_blocks) {
  if (arena.is_attached() || arena.is_private()) return false;
  StreamId warm_id = kUnknownStreamId;
  {
    const Hold hold(arena.lock);
    if (arena.recording > 0) return false;
    if (!even_with_blocks && arena.heap.live_blocks() > 0) return false;
    // With warm calls shut out, no free can add work behind the query.
    std::swap(warm_id, arena.warm_id);
  }
  std::optional<Events> work = WorkOn(arena);
  const bool idle = work && ordering_.Finished(*work);
  const StreamId id = arena.id;
  if (idle && bound_.erase(id) > 0) {
    if (displaced_.size() >= kStreamsRemembered) displaced_.clear();
    displaced_.insert(id);
  }
  const Hold hold(arena.lock);
  if (!idle) {
    arena.warm_id = warm_id;
    return false;
  }
  arena.id = kUnknownStreamId;
  arena.event = nullptr;
  arena.debts.clear();
  return true;
}

absl::Status ArenaTable::Attach(const StreamState& state) {
  HEADROOM_RETURN_IF_ERROR(ExpectAttachable(state));
  if (IsAttached(state.id)) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const Caller caller, Resolve(state));
  const Hold hold(caller.arena->lock);
  caller.arena->attached_handle = state.stream.value();
  by_handle_[HandleSlot(state.stream)].store(caller.arena,
                                             std::memory_order_release);
  return absl::OkStatus();
}

absl::Status ArenaTable::Detach(const StreamState& state) {
  HEADROOM_RETURN_IF_ERROR(ExpectAttachable(state));
  if (!IsAttached(state.id)) return absl::OkStatus();
  Arena& arena = *bound_.at(state.id);
  const auto set_attached = [&](uintptr_t handle) {
    const Hold hold(arena.lock);
    arena.attached_handle = handle;
  };
  // In this order, every free is covered by this record or by its own.
  set_attached(0);
  const absl::Status recorded = streams_.Record(arena.event, state.stream);
  if (!recorded.ok()) set_attached(state.stream.value());
  return recorded;
}

bool ArenaTable::IsAttached(StreamId id) const {
  const auto found = bound_.find(id);
  return found != bound_.end() && found->second->is_attached();
}

StreamId ArenaTable::LastIdOf(Stream stream) const {
  if (stream.is_legacy()) return kLegacyStreamId;
  // Every thread's stream has this one handle.
  if (stream.is_per_thread()) return kUnknownStreamId;
  const auto found = last_ids_.find(stream.value());
  return found == last_ids_.end() ? kUnknownStreamId : found->second;
}

std::optional<Events> ArenaTable::WorkOn(Arena& arena) {
  if (arena.is_private()) return std::nullopt;
  ordering_.Finished(arena.debts);
  Events work = arena.debts;
  if (&arena == &streamless_) return work;
  if (arena.is_attached()) {
    absl::StatusOr<Event> tail = ordering_.Mark(arena.stream);
    if (!tail.ok()) return std::nullopt;
    work.push_back(*std::move(tail));
  } else if (arena.id != kUnknownStreamId) {
    work.push_back(arena.event);
  }
  return work;
}

void ArenaTable::FreeOnCredit(Arena& arena, Chunk* pending,
                              const Events& events) {
  arena.debts.insert(arena.debts.end(), events.begin(), events.end());
  const Hold hold(arena.lock);
  arena.warm_id = kUnknownStreamId;
  arena.heap.MakeFree(pending);
}

bool ArenaTable::PayDebts(const Caller& caller) {
  Arena& arena = *caller.arena;
  if (!ordering_.Finished(arena.debts) &&
      !(ordering_.OrderAfter(caller, arena.debts) &&
        AfterWaiting(caller).ok())) {
    return false;
  }
  arena.debts.clear();
  const Hold hold(arena.lock);
  arena.warm_id = arena.id;
  return true;
}

absl::Status ArenaTable::AfterWaiting(const Caller& caller) {
  if (caller.arena->is_attached()) return absl::OkStatus();
  return streams_.Record(caller.arena->event, caller.stream);
}

}  // namespace headroom
