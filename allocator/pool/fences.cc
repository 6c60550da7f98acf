#include "allocator/pool/fences.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "allocator/pool/fence.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {

absl::StatusOr<StreamState> Fences::Observe(Stream stream) {
  if (stream.is_none()) {
    return StreamState{stream, kNoStreamId, Capture::kBlocked};
  }
  StreamState state = {.stream = stream};
  HEADROOM_ASSIGN_OR_RETURN(state.capture, streams_.CaptureOf(stream));
  if (stream.is_legacy()) {
    state.id = kLegacyStreamId;
  } else if (state.capture == Capture::kNone) {
    HEADROOM_ASSIGN_OR_RETURN(state.id, streams_.IdOf(stream));
  } else if (state.capture == Capture::kActive) {
    HEADROOM_ASSIGN_OR_RETURN(state.graph, streams_.GraphOf(stream));
    Watch(state.graph).IgnoreError();  // For MayBeCapturing().
  }
  return state;
}

absl::StatusOr<RecordedEvent> Fences::Record(Stream stream, StreamId id) {
  const auto expect_no_capture = [&]() -> absl::Status {
    HEADROOM_ASSIGN_OR_RETURN(const Capture now, streams_.CaptureOf(stream));
    if (now == Capture::kNone) return absl::OkStatus();
    return absl::FailedPreconditionError("the stream is capturing");
  };
  RecordedEvent recorded = {.stream = id, .serial = NextSerial()};
  HEADROOM_RETURN_IF_ERROR(expect_no_capture());
  HEADROOM_ASSIGN_OR_RETURN(recorded.event, streams_.NewEvent(stream));
  HEADROOM_RETURN_IF_ERROR(streams_.Record(recorded.event, stream));
  // Its owner may have begun a capture meanwhile. Recording into a capture is
  // harmless, but any use of that event would spoil it.
  HEADROOM_RETURN_IF_ERROR(expect_no_capture());
  return recorded;
}

absl::Status Fences::Cover(const StreamState& state, Fence& fence) {
  if (state.stream.is_none()) return absl::OkStatus();
  if (state.capture == Capture::kActive) {
    HEADROOM_ASSIGN_OR_RETURN(auto graph, Watch(state.graph));
    fence.graphs.push_back(std::move(graph));
  } else if (state.takes_work()) {
    const uint64_t serial = NextSerial();
    absl::StatusOr<Event> event = streams_.NewEvent(state.stream);
    if (event.ok() && streams_.Record(*event, state.stream).ok()) {
      fence.Add(RecordedEvent{*std::move(event), state.id, serial});
      return absl::OkStatus();
    }
  }
  // A capture is not ordered after the work that its stream had before.
  fence.unrecorded.push_back(state);
  return absl::OkStatus();
}

absl::StatusOr<std::weak_ptr<void>> Fences::Watch(Streams::Graph graph) {
  const Hold hold(mutex_);
  if (!captures_.contains(graph.capture_id)) {
    std::erase_if(captures_, [](auto& old) { return old.second.expired(); });
    HEADROOM_ASSIGN_OR_RETURN(captures_[graph.capture_id],
                              streams_.Watch(graph));
  }
  return captures_[graph.capture_id];
}

bool Fences::Finished(Fence& fence) const {
  auto& events = fence.events;
  const auto finished = [&](const RecordedEvent& recorded) {
    return streams_.Finished(recorded.event);
  };
  events.erase(std::remove_if(events.begin(), events.end(), finished),
               events.end());
  return fence.empty();
}

bool Fences::OrderAfter(const StreamState& waiter, const Fence& fence) {
  for (const RecordedEvent& recorded : fence.events) {
    if (recorded.stream == waiter.id || streams_.Finished(recorded.event)) {
      continue;
    }
    if (!CanWait(waiter) ||
        !streams_.MakeWait(waiter.stream, recorded.event).ok()) {
      return false;
    }
    ++stream_waits_;
  }
  return true;
}

absl::Status Fences::Await(const Fence& fence) {
  for (const RecordedEvent& recorded : fence.events) {
    if (streams_.Finished(recorded.event)) continue;
    ++host_waits_;
    HEADROOM_RETURN_IF_ERROR(streams_.Synchronize(recorded.event));
  }
  return absl::OkStatus();
}

absl::Status Fences::SynchronizeDevice() {
  return NoteDeviceWait([&] { return streams_.SynchronizeDevice(); });
}

absl::Status Fences::AwaitDeviceBesideCaptures() {
  ++host_waits_;
  absl::Status waited =
      NoteDeviceWait([&] { return streams_.WaitByFreeing(); });
  const bool frees_do_not_wait =
      !waited.ok() && !absl::IsResourceExhausted(waited);
  return frees_do_not_wait && !MayBeCapturing() ? SynchronizeDevice() : waited;
}

absl::Status Fences::NoteDeviceWait(const std::function<absl::Status()>& wait) {
  const uint64_t serial = NextSerial();
  HEADROOM_RETURN_IF_ERROR(wait());
  device_finished_ = serial;  // A slower thread may lower it, which is safe.
  return absl::OkStatus();
}

bool Fences::MayBeCapturing() {
  const Hold hold(mutex_);
  return !streams_.SurelyNotCapturing(Stream::Legacy()) ||
         std::ranges::any_of(captures_, [](const auto& capture) {
           return !capture.second.expired();
         });
}

bool Fences::WaitAtMost(Duration limit, std::function<absl::Status()> wait) {
  std::shared_future<absl::Status> waiter;
  try {
    const Hold hold(mutex_);
    if (!waiter_.valid() ||
        waiter_.wait_for(Duration(0)) == std::future_status::ready) {
      waiter_ = std::async(std::launch::async, std::move(wait));
    }
    waiter = waiter_;
  } catch (const std::system_error&) {
    // With no thread to spare, the caller is left to poll.
    std::this_thread::sleep_for(limit);
    return false;
  }
  if (waiter.wait_for(limit) != std::future_status::ready) return false;
  waiter.wait();  // Joins the thread, which would else linger until the next.
  return true;
}

}  // namespace headroom
