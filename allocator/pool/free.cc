// The full path of a free: on another stream, during a capture, or with further
// streams declared.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/ordering.h"
#include "allocator/pool/pool.h"
#include "allocator/report/trace_writer.h"
#include "headroom/options.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {
namespace {

absl::Status NotLive(Address address) {
  return absl::InvalidArgumentError(absl::StrFormat(
      "%#x is not a live block: it was freed already, or points inside one",
      address));
}

}  // namespace

absl::StatusOr<Pool::Block> Pool::FindBlock(const void* pointer) {
  const Address address = ToAddress(pointer);
  Arena* home = holdings_.HomeOf(address);
  if (home == nullptr) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%#x is a foreign pointer: it is outside the pool of %s device %d",
        address, BackendName(options_.backend), options_.device));
  }
  {
    const Hold hold(home->lock);
    if (const Chunk* chunk = home->heap.FindLive(address)) {
      return Block{home, {address, chunk->requested()}, chunk->shared};
    }
  }
  return NotLive(address);
}

std::optional<size_t> Pool::SizeOf(const void* pointer) {
  if (!Contains(pointer)) return std::nullopt;
  const absl::StatusOr<Block> block = FindBlock(pointer);
  if (!block.ok()) return std::nullopt;
  return block->requested.size;
}

absl::Status Pool::Free(void* pointer, Stream stream) {
  if (stream.is_none()) return FreeFinished(pointer);
  if (pointer == nullptr || forked()) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const Block block, FindBlock(pointer));
  const Address address = block.requested.address;
  if (stream.is_legacy() && block.home == arenas_.Legacy().arena &&
      !block.shared) {
    NoteFree(block, stream);
    return TryFreeInto(*block.home, kLegacyStreamId, address)
               ? absl::OkStatus()
               : NotLive(address);
  }

  const absl::StatusOr<StreamState> state = ordering_.Observe(stream);
  absl::Status status = state.status();
  if (state.ok() && (block.shared || !state->takes_work())) {
    status = FreeCapturedOrShared(block, *state);
  } else if (state.ok()) {
    NoteFree(block, stream);
    if (TryFreeInto(*block.home, state->id, address)) return absl::OkStatus();
    PendingWork work;
    HEADROOM_RETURN_IF_ERROR(ordering_.Cover(*state, work));
    return Defer(block, std::move(work));
  }
  // A lost pool hands out nothing more, so only the books are left to keep.
  return status.ok() || Health().ok() ? status : FreeFinished(pointer);
}

absl::Status Pool::FreeCapturedOrShared(const Block& block, StreamState state) {
  const Hold hold(mutex_);
  Arena& home = *block.home;
  const Address address = block.requested.address;
  if (state.id == kUnknownStreamId) state.id = arenas_.LastIdOf(state.stream);

  // A block that the capture itself allocated has no work outside the graph.
  const bool born_in_this_capture =
      home.is_private() &&
      (state.capture == Capture::kActive
           ? home.capture_id == state.graph.capture_id
           : state.id == kUnknownStreamId && home.stream == state.stream);
  PendingWork work;
  if (!born_in_this_capture) {
    HEADROOM_RETURN_IF_ERROR(ordering_.Cover(state, work));
  }
  if (block.shared) {
    HEADROOM_RETURN_IF_ERROR(
        CoverDeclaredStreams(address, home.is_private() ? home.capture_id : 0));
  }
  NoteFree(block, state.stream);
  if (born_in_this_capture && home.stream == state.stream) {
    const Hold hold_home(home.lock);
    if (home.heap.Free(address)) return absl::OkStatus();
  }
  return Defer(block, std::move(work));
}

absl::Status Pool::CoverDeclaredStreams(Address address, uint64_t capture_id) {
  PendingWork& declared = deferred_.DeclarationsOf(address);
  PendingWork covered = {declared.events, declared.graphs};
  for (const StreamState& then : declared.unmarked) {
    HEADROOM_ASSIGN_OR_RETURN(StreamState now, ordering_.Observe(then.stream));
    if (now.capture == Capture::kActive && now.graph.capture_id == capture_id) {
      continue;
    }
    // Only its own thread can mark a per-thread stream.
    if (then.stream.is_per_thread() && now.id != then.id) {
      covered.unmarked.push_back(then);
    }
    if (now.id == kUnknownStreamId) {
      now.id =
          then.id != kUnknownStreamId ? then.id : arenas_.LastIdOf(then.stream);
    }
    HEADROOM_RETURN_IF_ERROR(ordering_.Cover(now, covered));
  }
  declared = std::move(covered);
  return absl::OkStatus();
}

absl::Status Pool::FreeFinished(void* pointer) {
  if (pointer == nullptr || forked()) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const Block block, FindBlock(pointer));
  NoteFree(block, Stream::None());
  {
    const Hold hold(block.home->lock);
    if (!block.home->is_private() &&
        block.home->heap.Free(block.requested.address)) {
      return absl::OkStatus();
    }
  }
  return Defer(block, {});
}

absl::Status Pool::Defer(const Block& block, PendingWork work) {
  Arena& home = *block.home;
  Chunk* chunk = nullptr;
  bool shared = false;
  {
    const Hold hold(home.lock);
    chunk = home.heap.FindLive(block.requested.address);
    if (chunk == nullptr) return NotLive(block.requested.address);
    shared = chunk->shared;
    home.heap.Suspend(chunk);
    if (home.is_private()) work.graphs.push_back(home.graph);
  }
  deferred_.Add({&home, chunk, std::move(work), shared});
  return absl::OkStatus();
}

// Comes before the memory can be reused, so that a trace never shows an address
// handed out twice.
void Pool::NoteFree(const Block& block, Stream stream) {
  if (!Detoured(kObserved)) return;
  backend_.annotator->OnFree(block.requested);
  if (trace_) {
    trace_->Write(TraceWriter::Action::kFree, block.requested, stream);
  }
}

absl::Status Pool::RecordStream(void* pointer, Stream stream) {
  if (pointer == nullptr || stream.is_none()) return absl::OkStatus();
  HEADROOM_RETURN_IF_ERROR(Health());
  HEADROOM_ASSIGN_OR_RETURN(const Block block, FindBlock(pointer));
  HEADROOM_ASSIGN_OR_RETURN(StreamState state, ordering_.Observe(stream));
  const Address address = block.requested.address;
  const Hold hold(mutex_);
  if (state.id == kUnknownStreamId) state.id = arenas_.LastIdOf(stream);
  {
    const Hold hold_home(block.home->lock);
    Chunk* chunk = block.home->heap.FindLive(address);
    if (chunk == nullptr) return NotLive(address);
    chunk->shared = true;
  }
  return deferred_.Declare(address, state);
}

}  // namespace headroom
