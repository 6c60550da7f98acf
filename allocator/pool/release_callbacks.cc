#include "allocator/pool/release_callbacks.h"

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "headroom/allocator.h"
#include "headroom/out_of_memory.h"

namespace headroom {
namespace {

constinit thread_local bool inside_callback = false;

}  // namespace

uint64_t ReleaseCallbacks::Add(Allocator::ReleaseCallback callback) {
  const std::scoped_lock lock(mutex_);
  entries_[++last_id_] = std::make_shared<Entry>(Entry{std::move(callback)});
  return last_id_;
}

void ReleaseCallbacks::Remove(uint64_t id) {
  // Destroyed after the lock is gone, since its captures may call back in.
  decltype(entries_)::node_type removed;
  std::unique_lock lock(mutex_);
  removed = entries_.extract(id);
  if (removed.empty() || inside_callback) return;
  returned_.wait(lock, [&] { return removed.mapped()->running == 0; });
}

bool ReleaseCallbacks::any() {
  const std::scoped_lock lock(mutex_);
  return !entries_.empty();
}

bool ReleaseCallbacks::RunUntil(absl::FunctionRef<OutOfMemory()> describe,
                                absl::FunctionRef<bool()> satisfied) {
  if (inside_callback || !any()) return false;
  OutOfMemory failure = describe();
  for (uint64_t id = 0; RunFrom(id, failure);) {
    if (satisfied()) return true;
    const uint64_t in_use_before = failure.in_use_bytes;
    const uint64_t reachable_before =
        failure.reserved_bytes + failure.device_free_bytes;
    failure = describe();
    if (failure.in_use_bytes >= in_use_before &&
        failure.reserved_bytes + failure.device_free_bytes <=
            reachable_before) {
      ++id;
    }
  }
  return false;
}

bool ReleaseCallbacks::RunFrom(uint64_t& id, const OutOfMemory& failure) {
  std::shared_ptr<Entry> entry;
  {
    const std::scoped_lock lock(mutex_);
    const auto next = entries_.lower_bound(id);
    if (next == entries_.end()) return false;
    id = next->first;
    entry = next->second;
    ++entry->running;
  }
  inside_callback = true;
  const absl::Cleanup leave = [&] {
    inside_callback = false;
    const std::scoped_lock lock(mutex_);
    --entry->running;
    returned_.notify_all();
  };
  entry->callback(failure);
  return true;
}

}  // namespace headroom
