// What the pool asks of streams and events.

#ifndef HEADROOM_ALLOCATOR_BACKEND_STREAMS_H_
#define HEADROOM_ALLOCATOR_BACKEND_STREAMS_H_

#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/stream.h"

namespace headroom {

// Marks a point in a stream's work. The last reference recycles it.
using Event = std::shared_ptr<void>;

// Unlike a handle, never reused by a later stream.
using StreamId = uint64_t;
inline constexpr StreamId kUnknownStreamId = ~StreamId{0};
inline constexpr StreamId kLegacyStreamId = kUnknownStreamId - 1;
inline constexpr StreamId kNoStreamId = kUnknownStreamId - 2;

enum class Capture : uint8_t {
  kNone,
  kActive,
  // It can take no work. For the legacy stream, that is while a stream that
  // synchronises with it is capturing.
  kBlocked,
};

// Thread-safe. The base class describes a machine on which all work is done by
// the time a call returns, which is what the host and dry backends are.
class Streams {
 public:
  // A graph under capture, and the capture's process-wide id.
  struct Graph {
    uint64_t capture_id = 0;
    void* handle = nullptr;
  };

  virtual ~Streams() = default;

  // An error once the context is lost. From then on every call fails with it.
  virtual absl::Status Health() const { return absl::OkStatus(); }

  // The warm path's two questions in one call: the stream's id, or unknown if
  // it is capturing or anything else is amiss.
  virtual StreamId IdUnlessCapturing(Stream stream) {
    return HandleAsId(stream);
  }
  // False also on an error.
  virtual bool SurelyNotCapturing(Stream /*stream*/) { return true; }

  virtual absl::StatusOr<Capture> CaptureOf(Stream /*stream*/) {
    return Capture::kNone;
  }
  // Only for a stream that is not capturing.
  virtual absl::StatusOr<StreamId> IdOf(Stream stream) {
    return HandleAsId(stream);
  }
  // Only for a stream that is.
  virtual absl::StatusOr<Graph> GraphOf(Stream /*stream*/) { return Graph(); }
  // The result expires once the graph, its copies and their launches are gone.
  virtual absl::StatusOr<std::weak_ptr<void>> Watch(Graph /*graph*/) {
    return std::weak_ptr<void>();
  }

  // An event that `stream`, which is not capturing, can record.
  virtual absl::StatusOr<Event> NewEvent(Stream /*stream*/) { return Event(); }
  // The same for the stream of an earlier event, which may be gone.
  virtual absl::StatusOr<Event> NewEventLike(const Event& /*event*/) {
    return Event();
  }
  virtual absl::Status Record(const Event& /*event*/, Stream /*stream*/) {
    return absl::OkStatus();
  }
  virtual absl::Status MakeWait(Stream /*stream*/, const Event& /*event*/) {
    return absl::OkStatus();
  }
  // False also on an error.
  virtual bool Finished(const Event& /*event*/) { return true; }
  virtual absl::Status Synchronize(const Event& /*event*/) {
    return absl::OkStatus();
  }
  // These wait for this device, and for any other that has had an event. The
  // first spoils captures. The second is the wait inside a free, which does
  // not, and fails on a driver whose frees are seen not to wait.
  virtual absl::Status SynchronizeDevice() { return absl::OkStatus(); }
  virtual absl::Status WaitByFreeing() { return absl::OkStatus(); }

 private:
  // Any number can name a stream here, but the highest ids are taken.
  static StreamId HandleAsId(Stream stream) {
    return stream.value() & (kUnknownStreamId >> 1);
  }
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_BACKEND_STREAMS_H_
