// The fake's whole machine, and the way into it that every driver call takes.

#ifndef HEADROOM_TESTS_FAKE_CUDA_STATE_H_
#define HEADROOM_TESTS_FAKE_CUDA_STATE_H_

#include <cuda.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "tests/fake_cuda/address_space.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/fake_cuda/work.h"

namespace fake_cuda {

// Shared by a graph, its executables and their launches.
struct Graph {
  WorkList work;
  Clock all_work;
  std::vector<std::shared_ptr<void>> user_objects;
};

struct Capture {
  uint64_t id = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread;
  CUgraph graph = nullptr;
  bool invalidated = false;
  bool ended = false;
};

struct Stream {
  Tail& current_tail() { return capture ? captured_tail : tail; }

  uint64_t id = 0;
  int device = 0;
  bool legacy = false;
  bool blocking = true;
  Tail tail;
  std::shared_ptr<Capture> capture;
  Tail captured_tail;
  uint64_t events_recorded = 0;
  std::shared_ptr<uint64_t> events_reached = std::make_shared<uint64_t>();
};

struct Event {
  // Returns whether the device had got this far before.
  bool Reach() const {
    return std::exchange(*reached, std::max(*reached, number)) >= number;
  }

  int device = 0;
  Clock clock;
  std::shared_ptr<Capture> capture;
  // How many of its stream's events the device has got to, and its own number.
  std::shared_ptr<uint64_t> reached = std::make_shared<uint64_t>();
  uint64_t number = 0;
};

// Handles are reused at once, as a real driver's may be.
template <typename Handle, typename Object>
class HandleTable {
 public:
  Handle Add(Object object) {
    uintptr_t value = kFirst + objects_.size();
    if (!spare_.empty()) {
      value = spare_.back();
      spare_.pop_back();
    }
    objects_.emplace(value, std::move(object));
    return reinterpret_cast<Handle>(value);
  }
  Object& operator[](Handle handle) {
    const auto found = objects_.find(reinterpret_cast<uintptr_t>(handle));
    Require(found != objects_.end(), "a destroyed handle is used");
    return found->second;
  }
  Object Take(Handle handle) {
    Object object = std::move((*this)[handle]);
    objects_.erase(spare_.emplace_back(reinterpret_cast<uintptr_t>(handle)));
    return object;
  }
  std::map<uintptr_t, Object>& all() { return objects_; }

 private:
  static constexpr uintptr_t kFirst = 0x100;

  std::map<uintptr_t, Object> objects_;
  std::vector<uintptr_t> spare_;
};

struct State {
  explicit State(const Machine& description) : machine(description) {}
  ~State();

  // Null for a default stream when no context is current.
  Stream* Find(CUstream handle);
  Stream NewStream(int device);
  void ForEachStream(const std::function<void(Stream&)>& visit);
  // Whether work on this stream would entangle it with another's capture.
  bool IsBlocked(const Stream& stream);
  // For the "potentially unsafe" calls of stream capture.
  void RequireSafeDuringCapture();
  // The legacy stream and the blocking streams take turns. Call this before
  // anything is added to a stream.
  void FollowImplicitly(Stream& stream);
  void Queue(Stream& stream, WorkList::Work queued);
  // These return CUDA_ERROR_NOT_READY, and finish nothing, if work is stalled.
  CUresult Finish(const Clock& clock);
  CUresult FinishDevice(int device);
  void FinishOne(uint64_t choice);

  Machine machine;
  std::mt19937_64 random{machine.seed};
  // The destructors of user objects whose graphs are gone, and the calls left
  // until they run.
  std::vector<std::function<void()>> dying;
  int calls_until_deaths = 0;
  AddressSpace memory{machine};
  HandleTable<CUstream, Stream> streams;
  std::map<std::pair<int, uint64_t>, Stream> default_streams;
  HandleTable<CUevent, Event> events;
  HandleTable<CUgraph, std::shared_ptr<Graph>> graphs;
  HandleTable<CUgraphExec, std::shared_ptr<Graph>> executables;
  HandleTable<CUuserObject, std::shared_ptr<void>> user_objects;
  std::vector<std::shared_ptr<Capture>> captures;
  WorkList work;
  std::map<int, uint64_t> context_resets;
  uint64_t last_id = 0;

  std::map<std::string_view, uint64_t> calls;
  std::shared_ptr<std::function<void(std::string_view)>> hook;
  std::string sabotaged;
  uint64_t calls_until_failure = 0;
  CUresult failure = CUDA_SUCCESS;
  CUresult sticky = CUDA_SUCCESS;
};

struct Thread {
  static constexpr int kNoDevice = -1;

  int device() const { return depth > 0 ? contexts[depth - 1] : kNoDevice; }

  std::array<int, 16> contexts{};
  int depth = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  uint64_t serial = 0;  // Names its per-thread streams.
  bool in_callback = false;
  InstantCalls instant_calls;
};

extern constinit thread_local Thread this_thread
    [[gnu::tls_model("initial-exec")]];
// Machine::instant, readable without the lock.
extern bool instant;

// Holds the fake's one lock.
class Locked {
 public:
  Locked();
  State* operator->() const { return state_.get(); }
  State& operator*() const { return *state_; }
  void Replace(const Machine& machine);

 private:
  std::scoped_lock<std::mutex> lock_;
  std::unique_ptr<State>& state_;
};

// Counts a driver call and runs it under the lock, unless it is to fail.
CUresult Enter(std::string_view name,
               const std::function<CUresult(State&)>& body);

// For a call that waits: blocks, without the lock, while `body` is not ready.
CUresult EnterAndWait(std::string_view name,
                      const std::function<CUresult(State&)>& body);
// Runs the destructors that are dying, on a thread of their own.
void DeliverDeaths(State& state);

inline CUcontext ContextOf(int device) {
  return reinterpret_cast<CUcontext>(uintptr_t{0xc0} + device);
}
inline int DeviceOf(CUcontext context) {
  return static_cast<int>(reinterpret_cast<uintptr_t>(context) - 0xc0);
}

}  // namespace fake_cuda

#endif  // HEADROOM_TESTS_FAKE_CUDA_STATE_H_
