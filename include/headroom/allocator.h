// A stream-ordered caching allocator in which running out of memory is an
// ordinary result.

#ifndef HEADROOM_ALLOCATOR_H_
#define HEADROOM_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/export.h"
#include "headroom/options.h"
#include "headroom/out_of_memory.h"
#include "headroom/snapshot.h"
#include "headroom/statistics.h"
#include "headroom/stream.h"
#include "headroom/tag.h"

namespace headroom {

class Buffer;
class Pool;

inline constexpr size_t kDefaultAlignment = 256;

// What a trim gave back, and what pins the rest.
struct TrimResult {
  uint64_t released_bytes = 0;
  uint64_t in_use_bytes = 0;
  uint64_t part_used_bytes = 0;  // Free, in a page that a live block touches.
  uint64_t pending_bytes = 0;    // Waiting for work that could not be awaited.
  uint64_t graph_bytes = 0;      // Free, but private to a CUDA graph.
};

// One device's memory. Every method is thread-safe. A call that fails changes
// no live block, and says why with one of these codes:
//
//   RESOURCE_EXHAUSTED   Out of memory; GetOutOfMemory() has the figures.
//   INVALID_ARGUMENT     Misuse, such as a foreign pointer or a double free.
//   ABORTED              The CUDA context is lost. Never worth a retry.
//   FAILED_PRECONDITION  No usable driver, or a forked or exiting process.
class HEADROOM_API Allocator {
 public:
  using ReleaseCallback = std::function<void(const OutOfMemory&)>;
  using CallbackId = uint64_t;

  static absl::StatusOr<std::unique_ptr<Allocator>> Create(
      const Options& options = {});
  // The allocator behind the C interface, set up from HEADROOM_OPTIONS on first
  // use and never destroyed.
  static absl::StatusOr<Allocator*> Default(int device = kCurrentDevice);

  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;
  // Waits for queued work and returns all memory that no live graph holds.
  ~Allocator();

  // Blocks.

  // A block for work queued on `stream` from now on. Zero bytes give an empty
  // buffer. `alignment` is a power of two, up to 1 GiB.
  absl::StatusOr<Buffer> Allocate(size_t bytes, Stream stream = {},
                                  size_t alignment = kDefaultAlignment);
  // The same without an owner. Zero bytes give null.
  absl::StatusOr<void*> AllocateRaw(size_t bytes, Stream stream = {},
                                    size_t alignment = kDefaultAlignment);
  // `stream` must be alive, and ordered after every use of the block that
  // RecordStream() did not declare. Null is ignored.
  absl::Status Free(void* pointer, Stream stream = {});
  // Frees a block whose undeclared uses have all finished. It makes no CUDA
  // call and never waits behind one, so a host callback may use it.
  absl::Status FreeFinished(void* pointer);
  // Waits for the whole device and then frees, as cudaFree does.
  absl::Status FreeAfterDevice(void* pointer);
  // Declares that `stream` uses the block too, so that its memory is not reused
  // before the work queued there at the free. The stream must stay alive until
  // the block is freed or the stream is detached.
  absl::Status RecordStream(void* pointer, Stream stream);
  // The size requested for the live block that starts at `pointer`, if any.
  std::optional<size_t> SizeOf(const void* pointer) const;

  // Streams and devices.

  // Promises to call DetachStream() before destroying the stream, which saves
  // an event on every free. Neither call is allowed while it is capturing.
  absl::Status AttachStream(Stream stream);
  // Says that the stream, attached or not, is done with every block declared on
  // it, apart from the work queued so far. It may then be destroyed.
  absl::Status DetachStream(Stream stream);
  // Lets `peer_device` read and write this allocator's blocks, old and new.
  absl::Status EnablePeerAccess(int peer_device);
  // Waits for all work on the device, which must have no capture under way.
  absl::Status SynchronizeDevice();

  // Memory pressure.

  // Gives cached memory back at once to meet a lower limit. Live blocks stay
  // valid even if they exceed it. The release callbacks then run, and until
  // enough is freed, requests fail and each free gives its memory back.
  absl::Status SetLimit(uint64_t bytes);
  // Returns all cached memory to the device, waiting for the work that uses it.
  absl::StatusOr<TrimResult> Trim();
  // Before a request fails, callbacks run in order of registration until it
  // fits, each again for as long as it frees memory. None runs for a request
  // that is larger than the limit or the device. They run on the requesting
  // thread, hold no lock, and may call back in. Removal waits for calls in
  // progress on other threads.
  CallbackId AddReleaseCallback(ReleaseCallback callback);
  void RemoveReleaseCallback(CallbackId id);
  // Refuses the nth request from now as out of memory; 0 cancels.
  void FailNthAllocation(uint64_t n);

  // Inspection.

  // As given, with the device resolved. The current limit is in the statistics.
  const Options& options() const;
  Statistics GetStatistics() const;
  // Each owner that has or has had blocks since ResetPeaks(), largest first.
  std::vector<OwnerStatistics> UsageByOwner() const;
  void ResetPeaks();
  // The most that live blocks could still grow by, within limit and device.
  absl::StatusOr<uint64_t> AvailableBytes() const;
  // The latest refusal on any thread; Statistics::failures counts them.
  std::optional<OutOfMemory> LastFailure() const;
  Snapshot TakeSnapshot() const;
  // Walks every structure and recomputes every total. For tests.
  absl::Status CheckInvariants() const;

 private:
  friend Pool& PoolOf(Allocator& allocator) { return *allocator.pool_; }

  explicit Allocator(std::unique_ptr<Pool> pool);

  std::unique_ptr<Pool> pool_;
};

// Owns a block, and frees it on its stream. That stream and the allocator must
// outlive it. On Stream::None() it waits for the device first, as cudaFree
// does.
class Buffer {
 public:
  Buffer() = default;
  // Takes over a block from AllocateRaw().
  Buffer(Allocator& allocator, void* data, size_t size, Stream stream)
      : allocator_(&allocator), data_(data), size_(size), stream_(stream) {}
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    if (this == &other) return *this;
    reset();
    allocator_ = other.allocator_;
    stream_ = other.stream_;
    size_ = other.size_;
    data_ = other.release();
    return *this;
  }
  ~Buffer() { reset(); }

  void* data() const { return data_; }
  template <typename T>
  T* as() const {
    return static_cast<T*>(data_);
  }
  size_t size() const { return size_; }
  bool empty() const { return data_ == nullptr; }

  Stream stream() const { return stream_; }
  // Moves the eventual free to a stream that is ordered after the earlier uses.
  void set_stream(Stream stream) { stream_ = stream; }

  // Frees the block now.
  void reset() {
    if (data_ == nullptr) return;
    (stream_.is_none() ? allocator_->FreeAfterDevice(release())
                       : allocator_->Free(release(), stream_))
        .IgnoreError();
  }
  // Gives the block up, for the caller to pass to Allocator::Free().
  [[nodiscard]] void* release() {
    size_ = 0;
    return std::exchange(data_, nullptr);
  }

 private:
  Allocator* allocator_ = nullptr;
  void* data_ = nullptr;
  size_t size_ = 0;
  Stream stream_ = Stream::Legacy();
};

inline absl::StatusOr<Buffer> Allocator::Allocate(size_t bytes, Stream stream,
                                                  size_t alignment) {
  absl::StatusOr<void*> data = AllocateRaw(bytes, stream, alignment);
  if (!data.ok()) return std::move(data).status();
  return Buffer(*this, *data, bytes, stream);
}

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_H_
