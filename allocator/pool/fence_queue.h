// Items that each wait for a fence of events.

#ifndef HEADROOM_ALLOCATOR_POOL_FENCE_QUEUE_H_
#define HEADROOM_ALLOCATOR_POOL_FENCE_QUEUE_H_

#include <list>
#include <map>

#include "allocator/backend/streams.h"
#include "allocator/pool/fence.h"
#include "allocator/pool/fences.h"

namespace headroom {

// There is one queue for each stream, so a slow stream holds back only its own
// items, and a poll asks the driver about one unfinished event for each. Items
// move between lists by splicing, so none is lost if the host runs out of
// memory. `Item` has a member `fence`. Not thread-safe.
template <typename Item>
class FenceQueue {
 public:
  using List = std::list<Item>;

  explicit FenceQueue(Fences& fences) : fences_(fences) {}

  bool empty() const { return queues_.empty(); }

  void Push(List& from, typename List::iterator item) {
    List& queue = queues_[StreamOf(*item)];
    queue.splice(queue.end(), from, item);
  }

  // Offers each item whose fence has finished. It stays unless `take` accepts.
  template <typename Take>
  void PopFinished(Take take) {
    for (auto& [stream, queue] : queues_) {
      while (!queue.empty()) {
        Item& item = queue.front();
        if (fences_.Finished(item.fence) && take(item)) {
          queue.pop_front();
        } else if (item.fence.empty() || StreamOf(item) == stream) {
          break;
        } else {
          Push(queue, queue.begin());
        }
      }
    }
    DropEmptyQueues();
  }

  // The same, finished or not.
  template <typename Take>
  void PopAll(Take take) {
    for (auto& [stream, queue] : queues_) {
      while (!queue.empty() && take(queue.front())) queue.pop_front();
    }
    DropEmptyQueues();
  }

  void AddFencesTo(Fence& all) const {
    for (const auto& [stream, queue] : queues_) {
      for (const Item& item : queue) all.Add(item.fence);
    }
  }

 private:
  static StreamId StreamOf(const Item& item) {
    return item.fence.empty() ? kNoStreamId : item.fence.events.back().stream;
  }
  void DropEmptyQueues() {
    std::erase_if(queues_, [](const auto& one) { return one.second.empty(); });
  }

  Fences& fences_;
  std::map<StreamId, List> queues_;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_FENCE_QUEUE_H_
