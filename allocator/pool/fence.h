// The queued work that stands between some memory and its next use.

#ifndef HEADROOM_ALLOCATOR_POOL_FENCE_H_
#define HEADROOM_ALLOCATOR_POOL_FENCE_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "allocator/backend/streams.h"
#include "headroom/stream.h"

namespace headroom {

// A stream as it was during one call.
struct StreamState {
  bool takes_work() const { return capture == Capture::kNone; }

  Stream stream = Stream::Legacy();
  StreamId id = kUnknownStreamId;  // CUDA does not tell during a capture.
  Capture capture = Capture::kNone;
  Streams::Graph graph;  // Set during a capture.
};

struct RecordedEvent {
  Event event;
  StreamId stream = kUnknownStreamId;
  // Of two events on one stream, the higher covers the lower. Zero if unknown.
  uint64_t serial = 0;
};

struct Fence {
  bool has_only_events() const { return graphs.empty() && unrecorded.empty(); }
  bool empty() const { return events.empty() && has_only_events(); }
  // Whether later work on the stream follows all of it without a wait.
  bool IsOnlyOn(StreamId stream) const {
    return has_only_events() &&
           std::ranges::all_of(events, [&](const RecordedEvent& recorded) {
             return recorded.stream == stream;
           });
  }

  void Add(const RecordedEvent& added) {
    for (RecordedEvent& known : events) {
      if (known.stream != added.stream) continue;
      if (known.event == added.event) return;
      if (known.serial == 0 || added.serial == 0) continue;
      if (known.serial < added.serial) known = added;
      return;
    }
    events.push_back(added);
  }
  void Add(const Fence& other) {
    for (const RecordedEvent& recorded : other.events) Add(recorded);
    graphs.insert(graphs.end(), other.graphs.begin(), other.graphs.end());
    unrecorded.insert(unrecorded.end(), other.unrecorded.begin(),
                      other.unrecorded.end());
  }

  absl::InlinedVector<RecordedEvent, 1> events;
  // Each expires once its graph and all launches of it are gone.
  std::vector<std::weak_ptr<void>> graphs;
  // Streams that could not record an event at the time. Each may be destroyed
  // since, so it is left alone until it is known to be alive.
  std::vector<StreamState> unrecorded;
};

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_POOL_FENCE_H_
