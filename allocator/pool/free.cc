// The full path of a free: on another stream, during a capture, or with further
// streams declared.

#include <new>
#include <optional>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/pool.h"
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
  Arena* home = parts_.pages.HomeOf(address);
  if (home == nullptr) {
    return absl::InvalidArgumentError(absl::StrFormat(
        "%#x is a foreign pointer: it is outside the pool of %s device %d",
        address, BackendName(parts_.options.backend), parts_.options.device));
  }
  const std::optional<Arena::Block> block = home->Find(address);
  if (!block) return NotLive(address);
  return Block{*block, home};
}

absl::Status Pool::Free(void* pointer, Stream stream) {
  if (pointer == nullptr || forked()) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const Block block, FindBlock(pointer));
  // A free into the legacy stream's own arena needs no probe.
  const absl::StatusOr<StreamState> state =
      stream.is_legacy() && block.home == &parts_.arenas.legacy() &&
              !block.shared
          ? StreamState{stream, kLegacyStreamId}
          : parts_.fences.Observe(stream);
  absl::Status status = state.ok() ? Free(block, *state) : state.status();
  // A lost pool hands out nothing more, so only the books are left to keep.
  if (!status.ok()) return Health().ok() ? status : FreeFinished(pointer);
  try {
    // What a block of an alias borrowed is there for the very next request.
    if (block.home == &parts_.aliases.arena()) {
      const Hold hold(parts_.mutex);
      parts_.deferred.Sort();
    }
    if (warm_.Detoured(WarmPath::kOverLimit)) ShrinkToLimit();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // The block is freed, and the next miss does the rest.
  }
  return status;
}

absl::Status Pool::Free(const Block& block, StreamState state) {
  if (state.stream.is_none() && !block.shared) {
    return FreeFinished(ToPointer(block.requested.address));
  }
  if (block.shared || !state.takes_work()) {
    return FreeCapturedOrShared(block, state);
  }
  observers_.OnFree(block.requested, state.stream);
  if (block.home->FreeOnStream(state.id, block.requested.address)) {
    return absl::OkStatus();
  }
  Fence fence;
  HEADROOM_RETURN_IF_ERROR(parts_.fences.Cover(state, fence));
  return Defer(block, std::move(fence));
}

absl::Status Pool::FreeCapturedOrShared(const Block& block, StreamState state) {
  const Hold hold(parts_.mutex);
  Arena& home = *block.home;
  const Address address = block.requested.address;
  if (state.id == kUnknownStreamId) {
    state.id = parts_.arenas.LastIdOf(state.stream);
  }
  // A block that the capture itself allocated has no work outside the graph.
  const bool born_in_this_capture =
      home.is_private() &&
      (state.capture == Capture::kActive
           ? home.capture_id() == state.graph.capture_id
           : !state.takes_work() && home.stream() == state.stream);
  Fence fence;
  if (!born_in_this_capture) {
    HEADROOM_RETURN_IF_ERROR(parts_.fences.Cover(state, fence));
  }
  HEADROOM_RETURN_IF_ERROR(parts_.deferred.CoverDeclared(
      address, home.is_private() ? home.capture_id() : 0));
  observers_.OnFree(block.requested, state.stream);
  if (born_in_this_capture && home.stream() == state.stream &&
      home.Free(address)) {
    return absl::OkStatus();
  }
  return Defer(block, std::move(fence));
}

absl::Status Pool::FreeFinished(void* pointer) {
  if (pointer == nullptr || forked()) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const Block block, FindBlock(pointer));
  observers_.OnFree(block.requested, Stream::None());
  if (!block.in_graph && block.home->Free(block.requested.address)) {
    return absl::OkStatus();
  }
  return Defer(block, {});
}

absl::Status Pool::FreeAfterDevice(void* pointer) {
  if (pointer == nullptr || forked()) return absl::OkStatus();
  HEADROOM_ASSIGN_OR_RETURN(const Block block, FindBlock(pointer));
  Fences& fences = parts_.fences;
  const absl::Status waited = fences.MayBeCapturing()
                                  ? fences.AwaitDeviceBesideCaptures()
                                  : fences.SynchronizeDevice();
  // A lost or exiting pool reuses nothing, so the free is safe there too.
  if (waited.ok() || !Health().ok()) return Free(pointer, Stream::None());
  // The block waits for a device wait that succeeds.
  observers_.OnFree(block.requested, Stream::None());
  return Defer(block, {.unrecorded = {StreamState()}});
}

absl::Status Pool::Defer(const Block& block, Fence fence) {
  const Address address = block.requested.address;
  return parts_.deferred.Add(*block.home, address, std::move(fence))
             ? absl::OkStatus()
             : NotLive(address);
}

absl::Status Pool::RecordStream(void* pointer, Stream stream) {
  if (pointer == nullptr || stream.is_none()) return absl::OkStatus();
  HEADROOM_RETURN_IF_ERROR(Health());
  HEADROOM_ASSIGN_OR_RETURN(const Block block, FindBlock(pointer));
  HEADROOM_ASSIGN_OR_RETURN(StreamState state, parts_.fences.Observe(stream));
  const Address address = block.requested.address;
  const Hold hold(parts_.mutex);
  if (state.id == kUnknownStreamId) state.id = parts_.arenas.LastIdOf(stream);
  if (!block.home->Share(address)) return NotLive(address);
  return parts_.deferred.Declare(address, state);
}

}  // namespace headroom
