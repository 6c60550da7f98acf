// Those who watch a pool's calls, and never change their results.

#ifndef HEADROOM_ALLOCATOR_POOL_OBSERVERS_H_
#define HEADROOM_ALLOCATOR_POOL_OBSERVERS_H_

#include <atomic>
#include <memory>
#include <utility>

#include "allocator/base/range.h"
#include "allocator/core/chunk.h"
#include "allocator/pool/parts.h"
#include "allocator/report/trace_writer.h"
#include "headroom/out_of_memory.h"
#include "headroom/stream.h"

namespace headroom {

// The trace, annotations, the dump at a failure and the leak report.
// Thread-safe. Called without the pool's mutex.
class Observers {
 public:
  Observers(Parts& pool, std::unique_ptr<TraceWriter> trace)
      : pool_(pool), trace_(std::move(trace)) {}

  bool watch_every_call() const {
    return trace_ || pool_.options.stacks || pool_.options.annotate;
  }
  void TakeTraceFrom(Observers& other) { trace_ = std::move(other.trace_); }

  void OnAllocate(Range block, Stream stream, OwnerId owner);
  // Comes before the memory can be reused, so that a trace never shows an
  // address handed out twice.
  void OnFree(Range block, Stream stream);
  void OnFailure(const OutOfMemory& failure, Stream stream, OwnerId owner);
  // Of the pool, or of the process.
  void OnEnd();

 private:
  Parts& pool_;
  std::unique_ptr<TraceWriter> trace_;
  std::atomic<bool> leaks_reported_ = false;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_OBSERVERS_H_
