// Lets a batcher have an allocator to itself for one piece.

#ifndef HEADROOM_ALLOCATOR_RECOVERY_TURN_H_
#define HEADROOM_ALLOCATOR_RECOVERY_TURN_H_

#include <thread>

#include "headroom/allocator.h"

namespace headroom {

// Held while a piece holds memory. Turns run side by side, except that one
// taken `alone` waits for those before it and holds back those after it. A turn
// within another on the same thread waits for nothing.
class Turn {
 public:
  Turn(const Allocator& allocator, bool alone);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

  // Whether another thread has had or wanted a turn during this one.
  bool WasShared() const;

 private:
  bool IsRivalOf(const Turn& other) const {
    return allocator_ == other.allocator_ && thread_ != other.thread_;
  }
  bool MayStart() const;

  const Allocator* allocator_;
  std::thread::id thread_ = std::this_thread::get_id();
  bool alone_;
  bool shared_ = false;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_RECOVERY_TURN_H_
