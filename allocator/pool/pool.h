// One device's allocator. headroom/allocator.h has the contract of each call,
// and docs/architecture.md the overview.

#ifndef HEADROOM_ALLOCATOR_POOL_POOL_H_
#define HEADROOM_ALLOCATOR_POOL_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/backend.h"
#include "allocator/backend/process.h"
#include "allocator/base/locks.h"
#include "allocator/base/range.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/arena_table.h"
#include "allocator/pool/deferred_frees.h"
#include "allocator/pool/evictor.h"
#include "allocator/pool/grower.h"
#include "allocator/pool/holdings.h"
#include "allocator/pool/ordering.h"
#include "allocator/pool/owners.h"
#include "allocator/pool/release_callbacks.h"
#include "allocator/report/trace_writer.h"
#include "headroom/allocator.h"

namespace headroom {

// cudaMalloc promises 256, but textures need the 512 that it really gives.
inline constexpr size_t kTextureAlignment = 512;

// There are two kinds of lock. Each arena's spin lock guards its heap, and is
// never held across a call to the driver. The pool's mutex puts the slow paths
// in single file; no warm call takes it, and it is never held across a host
// wait or a callback. The mutex comes first, and arena locks do not nest.
class Pool {
 public:
  static absl::StatusOr<std::unique_ptr<Pool>> Open(Options options);

  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // The warm path. Null or false means only "use the full call".
  void* TryAllocate(size_t bytes, Stream stream);
  bool TryFree(void* pointer, Stream stream);
  // On Stream::None(), and aligned as cudaMalloc's blocks are.
  void* TryAllocateForTextures(size_t bytes);
  // Succeeds only for a block that was allocated on the legacy stream.
  bool TryFreeLegacyBlock(void* pointer);
  // The stream that a live block was allocated on. `hint` starts out null, and
  // is kept between calls to save a search.
  std::optional<Stream> StreamOf(const void* pointer, Arena*& hint);

  // allocate.cc
  absl::StatusOr<void*> Allocate(size_t bytes, Stream stream, size_t alignment);
  void FailNthAllocation(uint64_t n);
  ReleaseCallbacks& callbacks() { return callbacks_; }

  // free.cc
  absl::Status Free(void* pointer, Stream stream);
  absl::Status FreeFinished(void* pointer);
  absl::Status RecordStream(void* pointer, Stream stream);
  std::optional<size_t> SizeOf(const void* pointer);
  // Whether the address is one of the pool's, in a live block or not.
  bool Contains(const void* pointer) const {
    return !forked() && holdings_.HomeOf(ToAddress(pointer)) != nullptr;
  }

  // pool.cc
  const Options& options() const { return options_; }
  // Fails once the pool can no longer be used.
  absl::Status Health();
  bool forked() const { return Detoured(kForked); }
  // Carries on the trace of the pool that this one replaces. Neither may be in
  // use.
  void TakeTraceFrom(Pool& predecessor);
  absl::Status AttachStream(Stream stream);
  absl::Status DetachStream(Stream stream);
  absl::Status EnablePeerAccess(int peer_device);
  absl::Status SynchronizeDevice();
  absl::Status SetLimit(uint64_t bytes);
  absl::StatusOr<TrimResult> Trim();
  absl::StatusOr<uint64_t> AvailableBytes();

  // inspect.cc
  Statistics GetStatistics();
  void ResetPeaks();
  std::optional<OutOfMemory> LastFailure();
  Snapshot TakeSnapshot();
  absl::Status CheckInvariants();

 private:
  // Reasons for which every call must take the full path.
  enum Detour : uint32_t {
    kObserved = 1,   // A trace, stacks or annotations are on.
    kInjecting = 2,  // A failure is scheduled.
    kOverLimit = 4,  // The limit was cut to below the reserved bytes.
    kLost = 8,       // The backend is unusable.
    kForked = 16,
  };

  // A live block, as seen at one moment.
  struct Block {
    Arena* home = nullptr;
    Range requested;
    bool shared = false;
  };

  Pool(Options options, Backend backend, std::unique_ptr<TraceWriter> trace);

  bool Detoured(uint32_t reasons = ~0U) const {
    return (detours_.load(std::memory_order_relaxed) & reasons) != 0;
  }
  void OnProcessEvent(ProcessEvent event);

  // warm.cc
  void* TryAllocateOnStream(size_t bytes, Stream stream);
  bool TryFreeOnStream(Address address, Stream stream);
  void* TryPlace(const Request& request, Stream stream);
  bool TryFreeInto(Arena& arena, StreamId id, Address address);

  // allocate.cc
  // Counts one request towards an injected failure.
  bool FailureIsDue();
  Placed Serve(const Request& request, Stream stream);
  absl::Status Refuse(const Request& request, Stream stream, bool injected);

  // miss.cc
  Placed Miss(const Request& request, const StreamState& state)
      ABSL_LOCKS_EXCLUDED(mutex_);
  Placed Attempt(const Request& request, const StreamState& state,
                 bool& worth_waiting) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Placed Squeeze(const Caller& caller, const Request& request,
                 const Budget& budget) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void* Borrow(const Caller& caller, const Request& request, Lane lane)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Budget> CurrentBudget() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Drops the mutex while it waits. False if there was nothing to wait for.
  bool AwaitQueuedWork(bool insist) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns cached memory until the reserved bytes are within `target`.
  void Shrink(uint64_t target, bool insist)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // free.cc
  absl::StatusOr<Block> FindBlock(const void* pointer);
  absl::Status FreeCapturedOrShared(const Block& block, StreamState state);
  absl::Status CoverDeclaredStreams(Address address, uint64_t capture_id)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Defer(const Block& block, PendingWork work);
  void NoteFree(const Block& block, Stream stream);

  // inspect.cc
  uint64_t LiveBytes() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Statistics CountAll() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // A snapshot whose `failure` is the refusal of `request`.
  Snapshot DescribeFailure(const Request& request);
  void ReportLeaks();

  std::atomic<uint32_t> detours_ = 0;
  const Options options_;
  const Backend backend_;
  std::unique_ptr<TraceWriter> trace_;

  // Each of these says which of its calls need the mutex.
  Ordering ordering_{*backend_.streams, options_.cross_stream_waits};
  ArenaTable arenas_{ordering_};
  Holdings holdings_{*backend_.memory, *backend_.annotator};
  DeferredFrees deferred_{ordering_, arenas_};
  ReleaseCallbacks callbacks_;
  std::atomic<uint64_t> requests_until_failure_ = 0;
  std::atomic<bool> leaks_reported_ = false;

  Mutex mutex_;
  Evictor evictor_ ABSL_GUARDED_BY(mutex_){ordering_, arenas_, holdings_};
  Grower grower_ ABSL_GUARDED_BY(mutex_){ordering_, arenas_, holdings_,
                                         evictor_};
  uint64_t limit_ ABSL_GUARDED_BY(mutex_);
  uint64_t failures_ ABSL_GUARDED_BY(mutex_) = 0;
  std::optional<OutOfMemory> last_failure_ ABSL_GUARDED_BY(mutex_);

  std::optional<ProcessWatch> watch_;
};

[[gnu::always_inline]] inline void* Pool::TryAllocate(size_t bytes,
                                                      Stream stream) {
  if (Detoured() || bytes - 1 >= kMaxBytes) [[unlikely]] {
    return nullptr;
  }
  if (!stream.is_legacy()) return TryAllocateOnStream(bytes, stream);
  return arenas_.Legacy().Take(
      stream, [&](Heap& heap) { return heap.Allocate(bytes, current_tag); });
}

[[gnu::always_inline]] inline bool Pool::TryFree(void* pointer, Stream stream) {
  if (Detoured()) [[unlikely]] {
    return false;
  }
  if (!stream.is_legacy()) return TryFreeOnStream(ToAddress(pointer), stream);
  Arena& arena = *arenas_.Legacy().arena;
  const Hold hold(arena.lock);
  return arena.heap.Free(ToAddress(pointer));
}

[[gnu::always_inline]] inline bool Pool::TryFreeLegacyBlock(void* pointer) {
  if (Detoured()) return false;
  Arena& arena = *arenas_.Legacy().arena;
  const Hold hold(arena.lock);
  const Chunk* chunk = arena.heap.FindLive(ToAddress(pointer));
  return chunk != nullptr && Stream::FromValue(chunk->stream).is_legacy() &&
         arena.heap.Free(chunk->address);
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_POOL_H_
