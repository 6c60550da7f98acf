// The pool's side of headroom/memory_watch.h.

#ifndef HEADROOM_ALLOCATOR_POOL_WATCHES_H_
#define HEADROOM_ALLOCATOR_POOL_WATCHES_H_

#include <vector>

#include "absl/base/thread_annotations.h"
#include "allocator/base/locks.h"
#include "allocator/pool/usage.h"
#include "allocator/pool/warm_path.h"
#include "headroom/memory_watch.h"
#include "headroom/out_of_memory.h"

namespace headroom {

// Whether the calling thread's requests are optional.
bool& RequestsAreOptional();

// Thread-safe. Its lock comes before the meter's.
class Watches {
 public:
  Watches(UsageMeter& meter, WarmPath& warm) : meter_(meter), warm_(warm) {}

  void Add(MemoryWatch::State& watch);
  void Remove(MemoryWatch::State& watch);
  MemoryWatch::Reading Read(const MemoryWatch::State& watch);

  // Both are called on the thread that made the request.
  void OnRefusal(const OutOfMemory& failure);
  void OnAllocate();

 private:
  // The warm path tells no one of a block, so it is closed from a watched
  // thread's refusal until that thread's next block.
  void UpdateDetour() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  UsageMeter& meter_;
  WarmPath& warm_;
  Mutex mutex_;
  std::vector<MemoryWatch::State*> watches_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_WATCHES_H_
