// Makes fences, and waits for them. Nothing else in the pool calls the
// backend's streams, apart from the warm path's probes.

#ifndef HEADROOM_ALLOCATOR_POOL_FENCES_H_
#define HEADROOM_ALLOCATOR_POOL_FENCES_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <map>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/pool/fence.h"
#include "headroom/stream.h"

namespace headroom {

// Thread-safe. A stream that is passed in must be alive.
class Fences {
 public:
  using Duration = std::chrono::steady_clock::duration;

  Fences(Streams& streams, bool cross_stream_waits)
      : streams_(streams), cross_stream_waits_(cross_stream_waits) {}

  Streams& streams() const { return streams_; }
  uint64_t stream_waits() const { return stream_waits_; }
  uint64_t host_waits() const { return host_waits_; }
  // Numbers events, frees and device waits in one order.
  uint64_t NextSerial() { return ++serial_; }
  // All work queued before this serial number was taken has finished.
  uint64_t device_finished() const { return device_finished_; }

  absl::StatusOr<StreamState> Observe(Stream stream);
  // For a stream that another thread may be using. Fails, harming nothing, if
  // it is capturing.
  absl::StatusOr<RecordedEvent> Record(Stream stream, StreamId id);
  // Adds the stream's work so far, and any graph that it is capturing.
  absl::Status Cover(const StreamState& state, Fence& fence);
  absl::StatusOr<std::weak_ptr<void>> Watch(Streams::Graph graph);

  // Drops the events that have finished, and returns whether all of it has.
  bool Finished(Fence& fence) const;
  bool CanWait(const StreamState& state) const {
    return cross_stream_waits_ && state.takes_work();
  }
  // Makes the stream's later work follow the fence, if that needs no host wait.
  bool OrderAfter(const StreamState& waiter, const Fence& fence);

  // The host waits that follow must be made without any lock.

  absl::Status Await(const Fence& fence);
  // Waits for the whole device, which must have no capture under way.
  absl::Status SynchronizeDevice();
  // The same in a way that spoils no capture, or else fails.
  absl::Status AwaitDeviceBesideCaptures();
  // Whether the pool has seen a capture that may not have ended.
  bool MayBeCapturing();
  // Runs one of those waits on another thread, since CUDA's have no time limit.
  // While an earlier one is stuck, waits for that instead. Returns whether it
  // ended in time.
  bool WaitAtMost(Duration limit, std::function<absl::Status()> wait);

 private:
  absl::Status NoteDeviceWait(const std::function<absl::Status()>& wait);

  Streams& streams_;
  const bool cross_stream_waits_;
  std::atomic<uint64_t> serial_ = 0;
  std::atomic<uint64_t> device_finished_ = 0;
  std::atomic<uint64_t> stream_waits_ = 0;
  std::atomic<uint64_t> host_waits_ = 0;

  Mutex mutex_;
  std::map<uint64_t, std::weak_ptr<void>> captures_ ABSL_GUARDED_BY(mutex_);
  // Last, since its destructor waits for a thread that uses the rest.
  std::shared_future<absl::Status> waiter_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_FENCES_H_
