// One device's allocator. headroom/allocator.h has the contract of each call,
// and docs/architecture.md the overview.

#ifndef HEADROOM_ALLOCATOR_POOL_POOL_H_
#define HEADROOM_ALLOCATOR_POOL_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/backend.h"
#include "allocator/backend/process.h"
#include "allocator/core/heap.h"
#include "allocator/pool/arena.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/observers.h"
#include "allocator/pool/parts.h"
#include "allocator/pool/release_callbacks.h"
#include "allocator/pool/warm_path.h"
#include "allocator/pool/watches.h"
#include "allocator/report/trace_writer.h"
#include "headroom/allocator.h"

namespace headroom {

// The full paths of a request and a free, and the limit.
class Pool {
 public:
  static absl::StatusOr<std::unique_ptr<Pool>> Open(Options options);

  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  Parts& parts() { return parts_; }
  WarmPath& warm() { return warm_; }
  Observers& observers() { return observers_; }
  ReleaseCallbacks& callbacks() { return callbacks_; }
  Watches& watches() { return watches_; }
  bool forked() const { return warm_.Detoured(WarmPath::kForked); }
  // Fails once the pool can no longer be used.
  absl::Status Health();

  // allocate.cc
  absl::StatusOr<void*> Allocate(size_t bytes, Stream stream, size_t alignment);
  void FailNthAllocation(uint64_t n);

  // free.cc
  absl::Status Free(void* pointer, Stream stream);
  absl::Status FreeFinished(void* pointer);
  absl::Status FreeAfterDevice(void* pointer);
  absl::Status RecordStream(void* pointer, Stream stream);

  // pool.cc
  absl::Status SetLimit(uint64_t bytes);
  absl::StatusOr<TrimResult> Trim();

 private:
  struct Block : Arena::Block {
    Arena* home = nullptr;
  };

  Pool(Options options, Backend backend, std::unique_ptr<TraceWriter> trace);

  // Counts one request towards an injected failure.
  bool FailureIsDue();
  absl::StatusOr<void*> Serve(const Request& request, Stream stream);
  absl::Status Refuse(const OutOfMemory& failure, const Request& request);

  absl::StatusOr<Block> FindBlock(const void* pointer);
  absl::Status Free(const Block& block, StreamState state);
  absl::Status FreeCapturedOrShared(const Block& block, StreamState state);
  absl::Status Defer(const Block& block, Fence fence);

  // Returns whether the reserved bytes are now within the limit.
  bool ShrinkToLimit();

  Parts parts_;
  WarmPath warm_{parts_.arenas, parts_.pages};
  Observers observers_;
  ReleaseCallbacks callbacks_;
  Watches watches_{parts_.meter, warm_};
  std::atomic<uint64_t> requests_until_failure_ = 0;
  std::optional<ProcessWatch> watch_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_POOL_H_
