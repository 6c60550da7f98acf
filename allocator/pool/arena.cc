#include "allocator/pool/arena.h"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/bins.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/core/window.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/usage.h"
#include "headroom/stream.h"

namespace headroom {

Claim::~Claim() {
  if (held_.arena == nullptr) return;
  const Hold hold(held_.arena->lock_);
  Heap& heap = held_.arena->heap_;
  was_ == Chunk::State::kFree ? heap.MakeFree(held_.chunk)
                              : heap.MakeVacant(held_.chunk);
}

bool Arena::FreeOnStream(StreamId id, Address address) {
  {
    const Hold hold(lock_);
    if (id_ != id) return false;
    if (attached_handle_ != 0) return FreeLocked(address);
    if (heap_.FindLive(address) == nullptr) return false;
    ++frees_recording_;
  }
  // The stream may be destroyed the moment this call returns, so its work is
  // marked now, before anyone can find the chunk.
  const bool recorded = fences_.streams().Record(free_event_, stream_).ok();
  const Hold hold(lock_);
  --frees_recording_;
  free_event_recorded_ |= recorded;
  return recorded && FreeLocked(address);
}

std::optional<Arena::Block> Arena::Find(Address address) {
  const Hold hold(lock_);
  const Chunk* chunk = heap_.FindLive(address);
  if (chunk == nullptr) return std::nullopt;
  return Block{{address, chunk->requested()},
               Stream::FromValue(chunk->stream),
               chunk->owner,
               chunk->shared,
               is_private()};
}

bool Arena::Share(Address address) {
  const Hold hold(lock_);
  Chunk* chunk = heap_.FindLive(address);
  return chunk != nullptr && (chunk->shared = true);
}

Chunk* Arena::Suspend(Address address, Fence& fence) {
  const Hold hold(lock_);
  Chunk* chunk = heap_.FindLive(address);
  if (chunk == nullptr) return nullptr;
  if (is_private()) fence.graphs.push_back(graph_);
  accounts_.Remove(*chunk);
  heap_.Suspend(chunk);
  return chunk;
}

void Arena::OpenAccount(OwnerId owner) {
  meter_.Expect(owner);
  const Hold hold(lock_);
  if (owner >= accounts_.by_owner.size()) accounts_.by_owner.resize(owner + 1);
}

void* Arena::Place(Claim claim, Address at, const Request& request) {
  Accounts::Rise rise;
  {
    const Hold hold(lock_);
    if (!heap_.HasSpareRecords()) heap_.ReserveRecords();
    Chunk* free = heap_.MakeFree(claim.Keep().chunk);
    if (!free->range().Contains({at, request.size()})) return nullptr;
    rise = accounts_.Add(*heap_.PlaceAt(free, at, request));
  }
  meter_.Note(request.owner, rise);
  return ToPointer(at);
}

void Arena::MakeFree(Chunk* held) {
  const Hold hold(lock_);
  heap_.MakeFree(held);
}

void Arena::FreeEarly(Chunk* held, const Fence& fence) {
  early_work_.Add(fence);
  wait_is_due_ |= !fence.IsOnlyOn(id_);
  const Hold hold(lock_);
  if (wait_is_due_) warm_id_ = kUnknownStreamId;
  heap_.MakeFree(held);
}

bool Arena::CatchUp(const StreamState& state, Fence& obstacle) {
  if (!wait_is_due_) return true;
  fences_.Finished(early_work_);
  if (!fences_.OrderAfter(state, early_work_)) {
    obstacle.Add(early_work_);
    return false;
  }
  wait_is_due_ = false;
  const Hold hold(lock_);
  warm_id_ = id_;
  return true;
}

std::optional<Range> Arena::MakeVacant(Chunk* held) {
  const Hold hold(lock_);
  Chunk* vacant = heap_.MakeVacant(held);
  if (!vacant->spans_region()) return std::nullopt;
  const Range region = vacant->range();
  heap_.RemoveRegion(heap_.Claim(vacant, region));
  return region;
}

Claim Arena::AddRegion(Range range, Lane lane) {
  const Hold hold(lock_);
  heap_.ReserveRecords();
  return {{this, heap_.AddRegion(range, lane)}, Chunk::State::kVacant};
}

std::optional<Claim> Arena::ClaimFit(const Request& request, Lane lane) {
  // Chunks that only might fit, looked at before moving on to a dearer step.
  constexpr int kPatience = 256;
  const Hold hold(lock_);
  heap_.ReserveRecords();
  Chunk* chunk = heap_.FindFit(request, lane, kPatience);
  if (chunk == nullptr) return std::nullopt;
  const Range block = {RoundUp(chunk->address, request.alignment),
                       request.size()};
  return Claim({this, heap_.Claim(chunk, block)}, Chunk::State::kFree);
}

std::optional<Claim> Arena::ClaimPart(const FreePart& part) {
  const Hold hold(lock_);
  heap_.ReserveRecords();
  // Records are recycled but never destroyed, so a stale one can be read.
  if (!part.chunk->is_free() || !part.chunk->range().Contains(part.range)) {
    return std::nullopt;
  }
  return Claim({this, heap_.Claim(part.chunk, part.range)},
               Chunk::State::kFree);
}

std::optional<Arena::Gap> Arena::ClaimGap(const Request& request,
                                          uint64_t unit) {
  const Hold hold(lock_);
  heap_.ReserveRecords();
  const std::optional<Window> window = FindWindow(heap_, request, unit);
  if (!window) return std::nullopt;
  return Gap{
      {{this, heap_.Claim(window->vacant, window->gap)}, Chunk::State::kVacant},
      window->block};
}

std::optional<Claim> Arena::ClaimVacant(uint64_t bytes, Lane lane) {
  const Hold hold(lock_);
  heap_.ReserveRecords();
  Chunk* chunk = heap_.vacant_bins(lane).FindFit(bytes);
  if (chunk == nullptr) return std::nullopt;
  return Claim({this, heap_.Claim(chunk, {chunk->address, bytes})},
               Chunk::State::kVacant);
}

void Arena::ListFree(uint64_t least_size, std::vector<FreePart>& parts) {
  const Hold hold(lock_);
  for (const Lane lane : {Lane::kSmall, Lane::kLarge}) {
    const Bins& bins = heap_.free_bins(lane);
    for (Chunk* chunk = bins.FirstNear(least_size); chunk != nullptr;
         chunk = bins.NextLarger(chunk)) {
      parts.push_back({this, chunk, chunk->range()});
    }
  }
}

std::optional<Fence> Arena::FenceForOthers() {
  if (is_private() || !RecordOwnWork()) return std::nullopt;
  fences_.Finished(own_work_);
  fences_.Finished(early_work_);
  Fence fence = own_work_;
  fence.Add(early_work_);
  return fence;
}

// The event is kept until the next free, so that it has time to finish.
bool Arena::RecordOwnWork() {
  if (stream_.is_none() || id_ == kUnknownStreamId) return true;
  uint64_t frees = 0;
  {
    const Hold hold(lock_);
    frees = heap_.counters().allocations - heap_.live_blocks();
    if (attached_handle_ == 0 && !free_event_recorded_) return true;
  }
  if (attached_handle_ != 0) {
    if (frees == frees_in_own_work_) return true;
    absl::StatusOr<RecordedEvent> recorded = fences_.Record(stream_, id_);
    if (!recorded.ok()) return false;
    own_work_.events = {*std::move(recorded)};
    frees_in_own_work_ = frees;
    return true;
  }
  // Later frees get another event, or a busy stream's would never finish.
  own_work_.events = {{free_event_, id_}};
  absl::StatusOr<Event> next = fences_.streams().NewEventLike(free_event_);
  const Hold hold(lock_);
  if (next.ok() && frees_recording_ == 0) {
    free_event_.swap(*next);
    free_event_recorded_ = false;
  }
  return true;
}

void Arena::ServeStream(const StreamState& state, Event event) {
  const Hold hold(lock_);
  id_ = warm_id_ = state.id;
  stream_ = state.stream;
  free_event_.swap(event);
  capture_id_ = 0;
}

void Arena::ServeGraph(const StreamState& state, std::weak_ptr<void> graph) {
  const Hold hold(lock_);
  stream_ = state.stream;
  graph_ = std::move(graph);
  capture_id_ = state.graph.capture_id;
}

bool Arena::TryVacate(bool even_with_blocks) {
  const auto is_idle = [&] {
    return even_with_blocks || Inspect(std::mem_fn(&Heap::live_blocks)) == 0;
  };
  if (attached_handle_ != 0 || is_private() || !is_idle()) return false;
  const std::optional<Fence> fence = FenceForOthers();
  if (!fence || !fence->empty()) return false;
  const Hold hold(lock_);
  if (frees_recording_ > 0 || free_event_recorded_) return false;
  id_ = warm_id_ = kUnknownStreamId;
  wait_is_due_ = false;
  return true;
}

void Arena::Attach() {
  const Hold hold(lock_);
  attached_handle_ = stream_.value();
}

absl::Status Arena::Detach() {
  {
    const Hold hold(lock_);
    attached_handle_ = 0;
  }
  // In this order, every free is covered by this record or by its own.
  absl::Status recorded = fences_.streams().Record(free_event_, stream_);
  const Hold hold(lock_);
  free_event_recorded_ |= recorded.ok();
  if (!recorded.ok()) attached_handle_ = stream_.value();
  return recorded;
}

}  // namespace headroom
