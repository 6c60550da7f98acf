#include "allocator/pool/arena_table.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {
namespace {

// Beyond this many streams, a new one may share an arena with live blocks.
constexpr size_t kComfortableStreams = 64;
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

ArenaTable::ArenaTable(Fences& fences, UsageMeter& meter)
    : streams_(fences.streams()), fences_(fences), meter_(meter) {
  legacy_.ServeStream({Stream::Legacy(), kLegacyStreamId}, nullptr);
  streamless_.ServeStream({Stream::None(), kNoStreamId}, nullptr);
  for (Arena* arena : {&legacy_, &streamless_}) {
    serving_[arena->id()] = all_.emplace_back(arena);
    arena->Attach();
  }
}

absl::StatusOr<Arena*> ArenaTable::Resolve(const StreamState& state) {
  if (state.id == kUnknownStreamId) return ResolveCapturing(state);
  if (!serving_.contains(state.id)) {
    HEADROOM_ASSIGN_OR_RETURN(Event event, streams_.NewEvent(state.stream));
    if (last_ids_.size() >= kStreamsRemembered) last_ids_.clear();
    last_ids_[state.stream.value()] = state.id;
    Arena& arena = FindVacant(displaced_.erase(state.id) > 0);
    serving_[state.id] = &arena;
    arena.ServeStream(state, std::move(event));
  }
  Arena* arena = serving_[state.id];
  by_id_[state.id % kSlots].store(arena, std::memory_order_release);
  return arena;
}

// Within a capture only work on the same stream is known to be in order, so
// each stream of it gets an arena.
absl::StatusOr<Arena*> ArenaTable::ResolveCapturing(const StreamState& state) {
  if (state.capture != Capture::kActive) {
    return absl::FailedPreconditionError(
        "the stream's graph capture was invalidated; end it before allocating");
  }
  for (Arena* arena : all_) {
    if (arena->capture_id() == state.graph.capture_id && arena->is_private() &&
        arena->stream() == state.stream) {
      return arena;
    }
  }
  HEADROOM_ASSIGN_OR_RETURN(auto graph, fences_.Watch(state.graph));
  // A graph keeps all of its arena, so it starts with an empty one.
  const auto empty = std::ranges::find_if(all_, [](Arena* arena) {
    return arena->id() == kUnknownStreamId && !arena->is_private() &&
           !arena->Inspect(std::mem_fn(&Heap::has_regions)) &&
           arena->TryVacate(false);
  });
  Arena& arena = empty != all_.end() ? **empty : AddArena();
  arena.ServeGraph(state, std::move(graph));
  return &arena;
}

// Nothing says when a stream is destroyed, so a new stream takes over the cache
// of one that looks finished. A stream that comes back after losing its arena
// displaces nobody, or two could take turns for ever.
Arena& ArenaTable::FindVacant(bool for_returning_stream) {
  const bool crowded = serving_.size() >= kComfortableStreams;
  for (Arena* arena : all_) {
    const StreamId id = arena->id();
    const bool in_spite_of_blocks = crowded || id == kUnknownStreamId;
    if ((for_returning_stream && !in_spite_of_blocks) ||
        !arena->TryVacate(in_spite_of_blocks)) {
      continue;
    }
    if (displaced_.size() >= kStreamsRemembered) displaced_.clear();
    if (serving_.erase(id) > 0) displaced_.insert(id);
    return *arena;
  }
  return AddArena();
}

Arena& ArenaTable::AddArena() {
  std::unique_ptr<Arena>& owner = owned_.emplace_back();
  owner = std::make_unique<Arena>(fences_, meter_);
  return *all_.emplace_back(owner.get());
}

absl::Status ArenaTable::Attach(const StreamState& state) {
  HEADROOM_RETURN_IF_ERROR(ExpectAttachable(state));
  if (IsAttached(state.id)) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(Arena * arena, Resolve(state));
  arena->Attach();
  by_handle_[HandleSlot(state.stream)].store(arena, std::memory_order_release);
  return absl::OkStatus();
}

absl::Status ArenaTable::Detach(const StreamState& state) {
  HEADROOM_RETURN_IF_ERROR(ExpectAttachable(state));
  return IsAttached(state.id) ? serving_.at(state.id)->Detach()
                              : absl::OkStatus();
}

bool ArenaTable::IsAttached(StreamId id) const {
  const auto found = serving_.find(id);
  return found != serving_.end() && found->second->attached_handle() != 0;
}

StreamId ArenaTable::LastIdOf(Stream stream) const {
  if (stream.is_legacy()) return kLegacyStreamId;
  // Every thread's stream has this one handle.
  if (stream.is_per_thread()) return kUnknownStreamId;
  const auto found = last_ids_.find(stream.value());
  return found == last_ids_.end() ? kUnknownStreamId : found->second;
}

}  // namespace headroom
