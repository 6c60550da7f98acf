#include "allocator/pool/deferred_frees.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

bool Expired(const std::weak_ptr<void>& graph) { return graph.expired(); }

}  // namespace

bool DeferredFrees::Add(Arena& home, Address address, Fence fence) {
  List added(1);
  Entry& entry = added.front();
  entry = {.fence = std::move(fence), .serial = fences_.NextSerial()};
  entry.block = {&home, home.Suspend(address, entry.fence)};
  if (entry.block.chunk == nullptr) return false;
  const Hold hold(inbox_lock_);
  inbox_.splice(inbox_.end(), added);
  return true;
}

absl::Status DeferredFrees::Declare(Address address, const StreamState& state) {
  Fence& declared = declared_[address];
  // By the time of the free, the capture may be over.
  if (state.capture == Capture::kActive) {
    HEADROOM_ASSIGN_OR_RETURN(auto graph, fences_.Watch(state.graph));
    declared.graphs.push_back(std::move(graph));
  }
  if (std::ranges::any_of(declared.unrecorded, [&](const StreamState& known) {
        return known.stream == state.stream && known.id == state.id;
      })) {
    return absl::OkStatus();
  }
  // This shows the backend the stream's device, for a wait that must cover it.
  if (state.takes_work()) {
    HEADROOM_RETURN_IF_ERROR(fences_.streams().NewEvent(state.stream).status());
  }
  declared.unrecorded.push_back(state);
  return absl::OkStatus();
}

absl::Status DeferredFrees::CoverDeclared(Address address,
                                          uint64_t capture_id) {
  const auto declared = declared_.find(address);
  if (declared == declared_.end()) return absl::OkStatus();
  Fence covered = {declared->second.events, declared->second.graphs};
  for (const StreamState& then : declared->second.unrecorded) {
    HEADROOM_ASSIGN_OR_RETURN(StreamState now, fences_.Observe(then.stream));
    if (now.capture == Capture::kActive && now.graph.capture_id == capture_id) {
      continue;
    }
    // Only its own thread can record on a per-thread stream.
    if (then.stream.is_per_thread() && now.id != then.id) {
      covered.unrecorded.push_back(then);
    }
    if (now.id == kUnknownStreamId) {
      now.id =
          then.id != kUnknownStreamId ? then.id : arenas_.LastIdOf(then.stream);
    }
    HEADROOM_RETURN_IF_ERROR(fences_.Cover(now, covered));
  }
  declared->second = std::move(covered);
  return absl::OkStatus();
}

absl::Status DeferredFrees::Retire(const StreamState& state) {
  Sort(state.id);
  HEADROOM_ASSIGN_OR_RETURN(const RecordedEvent last,
                            fences_.Record(state.stream, state.id));
  // A declared stream is alive by contract, so its handle identifies it.
  const auto is_it = [&](const StreamState& declared) {
    return declared.stream == state.stream;
  };
  for (auto& [address, fence] : declared_) {
    if (std::ranges::any_of(fence.unrecorded, is_it)) fence.Add(last);
    std::erase_if(fence.unrecorded, is_it);
  }
  return absl::OkStatus();
}

void DeferredFrees::TakeInbox() {
  {
    const Hold hold(inbox_lock_);
    unsorted_.splice(unsorted_.end(), inbox_);
  }
  while (!unsorted_.empty()) {
    Entry& entry = unsorted_.front();
    const auto declared = declared_.find(entry.block.chunk->address);
    if (declared != declared_.end()) {
      entry.fence.Add(declared->second);
      declared_.erase(declared);
    }
    blocked_.splice(blocked_.end(), unsorted_, unsorted_.begin());
  }
}

void DeferredFrees::RecordLiveStreams(Entry& entry, StreamId alive) {
  auto& streams = entry.fence.unrecorded;
  if (entry.serial < fences_.device_finished()) streams.clear();
  for (auto state = streams.begin(); state != streams.end();) {
    absl::StatusOr<RecordedEvent> recorded = absl::UnavailableError("");
    if (state->id != kUnknownStreamId &&
        (state->id == alive || arenas_.IsAttached(state->id))) {
      recorded = fences_.Record(state->stream, state->id);
    }
    if (recorded.ok()) entry.fence.Add(*recorded);
    state = recorded.ok() ? streams.erase(state) : std::next(state);
  }
}

// Puts the chunks that a block of an alias borrowed in that block's place.
DeferredFrees::List::iterator DeferredFrees::ReturnLoans(List::iterator entry) {
  List loans;
  for (const HeldChunk loan : aliases_.LoansOf(entry->block.chunk)) {
    loans.push_back({loan, entry->fence});
  }
  aliases_.Remove(entry->block.chunk, entry->fence);
  blocked_.splice(std::next(entry), loans);
  return blocked_.erase(entry);
}

void DeferredFrees::Sort(StreamId alive) {
  TakeInbox();
  for (auto next = blocked_.begin(); next != blocked_.end();) {
    const auto entry = next++;
    RecordLiveStreams(*entry, alive);
    std::erase_if(entry->fence.graphs, Expired);
    if (!entry->fence.has_only_events()) continue;
    const auto [home, chunk] = entry->block;
    if (home == &aliases_.arena()) {
      next = ReturnLoans(entry);
    } else if (entry->fence.IsOnlyOn(home->id())) {
      home->FreeEarly(chunk, entry->fence);
      blocked_.erase(entry);
    } else {
      waiting_.Push(blocked_, entry);
    }
  }
}

void DeferredFrees::FreeFinished(StreamId alive) {
  Sort(alive);
  waiting_.PopFinished([](const Entry& entry) {
    entry.block.arena->MakeFree(entry.block.chunk);
    return true;
  });
}

bool DeferredFrees::FreeEarly() {
  if (waiting_.empty()) return false;
  waiting_.PopAll([](const Entry& entry) {
    entry.block.arena->FreeEarly(entry.block.chunk, entry.fence);
    return true;
  });
  return true;
}

DeferredFrees::Blocked DeferredFrees::BlockedBytes() {
  TakeInbox();
  Blocked bytes;
  for (const Entry& entry : blocked_) {
    if (!std::ranges::all_of(entry.fence.graphs, Expired)) {
      bytes.by_graphs += entry.block.chunk->size;
    } else if (!entry.fence.unrecorded.empty()) {
      bytes.by_unrecorded_streams += entry.block.chunk->size;
    }
  }
  return bytes;
}

bool DeferredFrees::GraphHolds(const Arena& arena) const {
  return std::ranges::any_of(blocked_, [&](const Entry& entry) {
    return entry.block.arena == &arena && !entry.fence.graphs.empty();
  });
}

}  // namespace headroom
