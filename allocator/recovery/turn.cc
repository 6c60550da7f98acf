#include "allocator/recovery/turn.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <vector>

#include "headroom/allocator.h"

namespace headroom {
namespace {

// The piece that is waited for may itself be waiting for this thread.
constexpr std::chrono::seconds kLongestWait(30);

struct Queue {
  std::mutex mutex;
  std::condition_variable turn_ended;
  std::vector<Turn*> turns;  // Running and waiting, in order of arrival.
};

Queue& TheQueue() {
  static auto* const queue = new Queue;
  return *queue;
}

}  // namespace

Turn::Turn(const Allocator& allocator, bool alone)
    : allocator_(&allocator), alone_(alone) {
  Queue& queue = TheQueue();
  std::unique_lock lock(queue.mutex);
  for (Turn* other : queue.turns) {
    if (IsRivalOf(*other)) shared_ = other->shared_ = true;
  }
  queue.turns.push_back(this);
  if (!shared_) return;
  queue.turn_ended.wait_for(lock, kLongestWait, [this] { return MayStart(); });
}

Turn::~Turn() {
  Queue& queue = TheQueue();
  const std::scoped_lock lock(queue.mutex);
  std::erase(queue.turns, this);
  queue.turn_ended.notify_all();
}

bool Turn::WasShared() const {
  const std::scoped_lock lock(TheQueue().mutex);
  return shared_;
}

bool Turn::MayStart() const {
  bool blocked = false;
  for (const Turn* earlier : TheQueue().turns) {
    if (earlier == this) break;
    if (earlier->thread_ == thread_) return true;
    blocked |= IsRivalOf(*earlier) && (alone_ || earlier->alone_);
  }
  return !blocked;
}

}  // namespace headroom
