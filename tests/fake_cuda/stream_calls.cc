// The driver's entry points for streams, events, captures and graphs.

#include <cuda.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/state.h"
#include "tests/fake_cuda/work.h"

// NOLINTBEGIN(google-build-using-namespace)
using namespace fake_cuda;
// NOLINTEND(google-build-using-namespace)

namespace {

// A real driver destroys a graph's user objects some time after the graph.
// Unless it is emulating, the fake tells time in calls, so that runs repeat.
void DestroyLater(State& state, std::function<void()> destroy) {
  constexpr int kCalls = 12;
  if (state.machine.emulate) {
    std::thread([destroy = std::move(destroy)] {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      RunAsHostCallback(destroy);
    }).detach();
    return;
  }
  if (state.dying.empty()) state.calls_until_deaths = kCalls;
  state.dying.push_back(std::move(destroy));
}

CUresult Counted(uint64_t& calls) {
  ++calls;
  return CUDA_SUCCESS;
}

// Out of line, so that the instant paths before it stay a few instructions.
template <typename Body>
[[gnu::noinline]] CUresult StreamCall(std::string_view name, CUstream handle,
                                      Body body) {
  return Enter(name, [&](State& state) {
    Stream* stream = state.Find(handle);
    return stream == nullptr ? CUDA_ERROR_INVALID_CONTEXT
                             : body(state, *stream);
  });
}

CUresult CaptureStatus(State& state, const Stream& stream,
                       CUstreamCaptureStatus& status) {
  if (state.IsBlocked(stream)) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
  status = !stream.capture               ? CU_STREAM_CAPTURE_STATUS_NONE
           : stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

void Join(Stream& stream, std::shared_ptr<Capture> capture) {
  Require(!stream.legacy, "the legacy stream joins a capture");
  stream.capture = std::move(capture);
  stream.captured_tail = {};
}

// For a query or a wait by the host.
Event& ObservedEvent(State& state, CUevent handle) {
  Event& event = state.events[handle];
  Require(!event.capture, "the host asks about a captured event");
  state.RequireSafeDuringCapture();
  return event;
}

// An emulated GPU gets on with its work while the host polls.
CUresult Query(State& state, const Clock& clock) {
  if (clock.Finished()) return CUDA_SUCCESS;
  if (state.machine.emulate) state.FinishOne(state.random());
  return CUDA_ERROR_NOT_READY;
}

}  // namespace

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return Enter("cuStreamCreate", [&](State& state) {
    if (this_thread.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
    Stream stream = state.NewStream(this_thread.device());
    stream.blocking = flags != CU_STREAM_NON_BLOCKING;
    *handle = state.streams.Add(std::move(stream));
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return Enter("cuStreamDestroy", [&](State& state) {
    Require(!state.streams.Take(handle).capture,
            "a capturing stream is destroyed");
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return EnterAndWait("cuStreamSynchronize", [&](State& state) {
    Stream* stream = state.Find(handle);
    if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    Require(!stream->capture, "the host waits for a capturing stream");
    state.FollowImplicitly(*stream);
    return state.Finish(stream->tail.clock);
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return StreamCall("cuStreamQuery", handle, [](State& state, Stream& stream) {
    Require(!stream.capture, "the host asks about a capturing stream");
    return Query(state, stream.tail.clock);
  });
}

CUresult cuLaunchHostFunc(CUstream handle, CUhostFn function, void* argument) {
  return StreamCall("cuLaunchHostFunc", handle, [&](State& state, Stream& s) {
    state.Queue(s, {.run = [=] { function(argument); }});
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamGetId(CUstream handle, unsigned long long* id) {
  *id = reinterpret_cast<uintptr_t>(handle);
  if (instant) return Counted(this_thread.instant_calls.probes);
  return StreamCall("cuStreamGetId", handle, [id](State&, Stream& stream) {
    Require(!stream.capture, "cuStreamGetId spoils a capture");
    *id = stream.id;
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  *context = ContextOf(0);
  if (instant) return Counted(this_thread.instant_calls.probes);
  return StreamCall("cuStreamGetCtx", handle,
                    [context](State&, Stream& stream) {
                      if (stream.capture)
                        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
                      *context = ContextOf(stream.device);
                      return CUDA_SUCCESS;
                    });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  if (instant) {
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    return Counted(this_thread.instant_calls.probes);
  }
  return StreamCall("cuStreamIsCapturing", handle,
                    [status](State& state, Stream& stream) {
                      return CaptureStatus(state, stream, *status);
                    });
}

// The form of CUDA 11.3, which cuda.h no longer declares.
// NOLINTNEXTLINE(misc-use-internal-linkage)
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream handle,
                                              CUstreamCaptureStatus* status,
                                              cuuint64_t* id, CUgraph* graph,
                                              const CUgraphNode**, size_t*) {
  return StreamCall("cuStreamGetCaptureInfo", handle,
                    [&](State& state, Stream& stream) {
                      if (stream.capture) {
                        *id = stream.capture->id;
                        *graph = stream.capture->graph;
                      }
                      return CaptureStatus(state, stream, *status);
                    });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent marker, unsigned) {
  if (instant) return Counted(this_thread.instant_calls.waits);
  return StreamCall("cuStreamWaitEvent", handle, [&](State& state, Stream& s) {
    const Event& event = state.events[marker];
    state.FollowImplicitly(s);
    if (event.capture && !event.capture->ended && !s.capture) {
      Join(s, event.capture);
    }
    Require(event.capture == s.capture, "a wait crosses a capture's boundary");
    s.current_tail().clock.Include(event.clock);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned) {
  return Enter("cuEventCreate", [&](State& state) {
    if (this_thread.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
    *handle = state.events.Add({.device = this_thread.device()});
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return Enter("cuEventDestroy", [&](State& state) {
    state.events.Take(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventRecord(CUevent marker, CUstream handle) {
  if (instant) return Counted(this_thread.instant_calls.records);
  return StreamCall("cuEventRecord", handle, [marker](State& state, Stream& s) {
    Event& event = state.events[marker];
    Require(event.device == s.device, "an event is recorded across contexts");
    state.FollowImplicitly(s);
    event = {s.device, s.current_tail().clock, s.capture, s.events_reached,
             ++s.events_recorded};
    if (!state.machine.slow_events) event.Reach();
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent handle) {
  if (instant) return Counted(this_thread.instant_calls.queries);
  return Enter("cuEventQuery", [&](State& state) {
    Event& event = ObservedEvent(state, handle);
    return event.Reach() ? Query(state, event.clock) : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return EnterAndWait("cuEventSynchronize", [&](State& state) {
    Event& event = ObservedEvent(state, handle);
    event.Reach();
    return state.Finish(event.clock);
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return StreamCall(
      "cuStreamBeginCapture", handle, [&](State& state, Stream& s) {
        Require(!s.capture, "a capture begins inside another");
        Join(s, state.captures.emplace_back(std::make_shared<Capture>(
                    Capture{++state.last_id, mode, std::this_thread::get_id(),
                            state.graphs.Add(std::make_shared<Graph>())})));
        return CUDA_SUCCESS;
      });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return StreamCall("cuStreamEndCapture", handle, [&](State& state, Stream& s) {
    const std::shared_ptr<Capture> capture = s.capture;
    Require(capture != nullptr, "a capture that never began ends");
    const Clock joined = s.captured_tail.clock;
    state.ForEachStream([&](Stream& member) {
      if (member.capture != capture) return;
      const Progress& progress = *member.captured_tail.progress;
      Require(
          progress.queued == 0 || joined.Includes(&progress, progress.queued),
          "a capture ends with work that was never joined");
      member.capture = nullptr;
    });
    capture->ended = true;
    state.graphs[capture->graph]->all_work = joined;
    std::erase(state.captures, capture);
    *graph = capture->invalidated ? nullptr : capture->graph;
    if (!capture->invalidated) return CUDA_SUCCESS;
    state.graphs.Take(capture->graph);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long) {
  return Enter("cuGraphInstantiateWithFlags", [&](State& state) {
    *executable = state.executables.Add(state.graphs[graph]);
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  return StreamCall("cuGraphLaunch", handle, [&](State& state, Stream& stream) {
    const std::shared_ptr<Graph> graph = state.executables[executable];
    std::vector<Span> addresses;
    for (const WorkList::Work& node : graph->work.all()) {
      addresses.insert(addresses.end(), node.addresses.begin(),
                       node.addresses.end());
    }
    // The launch keeps the graph alive.
    state.Queue(stream,
                {.addresses = std::move(addresses), .run = [graph, &state] {
                   graph->work.Run(graph->all_work, state.random);
                 }});
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return Enter("cuGraphDestroy", [&](State& state) {
    state.graphs.Take(graph);
    return CUDA_SUCCESS;
  });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return Enter("cuGraphExecDestroy", [&](State& state) {
    state.executables.Take(executable);
    return CUDA_SUCCESS;
  });
}

CUresult cuUserObjectCreate(CUuserObject* handle, void* pointer,
                            CUhostFn destroy, unsigned references,
                            unsigned flags) {
  return Enter("cuUserObjectCreate", [&](State& state) {
    Require(references == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
            "a user object has bad flags");
    *handle =
        state.user_objects.Add({pointer, [destroy, &state](void* owned) {
                                  DestroyLater(state, [=] { destroy(owned); });
                                }});
    return CUDA_SUCCESS;
  });
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned) {
  Locked()->user_objects.Take(handle);
  return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned,
                                 unsigned flags) {
  return Enter("cuGraphRetainUserObject", [&](State& state) {
    Require(flags == CU_GRAPH_USER_OBJECT_MOVE, "a user object is not moved");
    state.graphs[graph]->user_objects.push_back(
        state.user_objects.Take(handle));
    return CUDA_SUCCESS;
  });
}
