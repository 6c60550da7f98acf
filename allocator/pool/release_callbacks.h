// The user's ways of freeing memory when a request is about to fail.

#ifndef HEADROOM_ALLOCATOR_POOL_RELEASE_CALLBACKS_H_
#define HEADROOM_ALLOCATOR_POOL_RELEASE_CALLBACKS_H_

#include <condition_variable>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "headroom/allocator.h"
#include "headroom/out_of_memory.h"

namespace headroom {

// Thread-safe.
class ReleaseCallbacks {
 public:
  uint64_t Add(Allocator::ReleaseCallback callback);
  // Waits for the calls in progress, unless it is itself inside a callback.
  void Remove(uint64_t id);

  bool any();
  // Runs the callbacks in turn, each again for as long as it frees memory,
  // until `satisfied` says to stop. Returns whether it did. No lock is held. A
  // request made by a callback runs none, so they cannot recurse.
  bool RunUntil(absl::FunctionRef<OutOfMemory()> describe,
                absl::FunctionRef<bool()> satisfied);

 private:
  struct Entry {
    Allocator::ReleaseCallback callback;
    int running = 0;
  };

  // Runs the first callback from `id` on, and sets `id` to it.
  bool RunFrom(uint64_t& id, const OutOfMemory& failure);

  std::mutex mutex_;
  std::condition_variable returned_;
  std::map<uint64_t, std::shared_ptr<Entry>> entries_;
  uint64_t last_id_ = 0;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_RELEASE_CALLBACKS_H_
