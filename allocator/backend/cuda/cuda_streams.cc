#include "allocator/backend/cuda/cuda_streams.h"

#include <cuda.h>

#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "allocator/backend/cuda/context.h"
#include "allocator/backend/cuda/driver.h"
#include "allocator/backend/streams.h"
#include "allocator/base/locks.h"
#include "headroom/status_macros.h"
#include "headroom/stream.h"

namespace headroom {
namespace {

CUevent Handle(const Event& event) { return static_cast<CUevent>(event.get()); }

class CudaStreams final : public Streams {
 public:
  explicit CudaStreams(std::shared_ptr<CudaContext> context)
      : context_(std::move(context)), cu_(context_->driver()) {}

  ~CudaStreams() override {
    for (const auto& [owner, events] : spare_events_) {
      for (CUevent event : events) {
        context_
            ->CallIn(owner, "cuEventDestroy",
                     [&] { return cu_.EventDestroy(event); })
            .IgnoreError();
      }
    }
  }

  absl::Status Health() const override { return context_->Health(); }

  StreamId IdUnlessCapturing(Stream stream) override {
    unsigned long long id = 0;
    const bool known = SurelyNotCapturing(stream) &&
                       OnStream(stream, [&] {
                         return cu_.StreamGetId(stream.handle(), &id);
                       }) == CUDA_SUCCESS;
    return known ? id : kUnknownStreamId;
  }

  bool SurelyNotCapturing(Stream stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return context_->usable() &&
           OnStream(stream,
                    [&] {
                      return cu_.StreamIsCapturing(stream.handle(), &status);
                    }) == CUDA_SUCCESS &&
           status == CU_STREAM_CAPTURE_STATUS_NONE;
  }

  absl::StatusOr<Capture> CaptureOf(Stream stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    bool blocked = false;
    HEADROOM_RETURN_IF_ERROR(Call(stream, "cuStreamIsCapturing", [&] {
      const CUresult result = cu_.StreamIsCapturing(stream.handle(), &status);
      blocked = result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
      return blocked ? CUDA_SUCCESS : result;
    }));
    // A spoiled capture has no graph to keep memory for, and takes no work.
    if (blocked || status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
      return Capture::kBlocked;
    }
    return status == CU_STREAM_CAPTURE_STATUS_NONE ? Capture::kNone
                                                   : Capture::kActive;
  }

  absl::StatusOr<StreamId> IdOf(Stream stream) override {
    unsigned long long id = 0;
    HEADROOM_RETURN_IF_ERROR(Call(stream, "cuStreamGetId", [&] {
      return cu_.StreamGetId(stream.handle(), &id);
    }));
    return id;
  }

  absl::StatusOr<Graph> GraphOf(Stream stream) override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    cuuint64_t id = 0;
    CUgraph graph = nullptr;
    HEADROOM_RETURN_IF_ERROR(Call(stream, "cuStreamGetCaptureInfo", [&] {
      return cu_.StreamGetCaptureInfo(stream.handle(), &status, &id, &graph,
                                      nullptr, nullptr);
    }));
    if (status != CU_STREAM_CAPTURE_STATUS_ACTIVE) {
      return absl::FailedPreconditionError("the stream's capture has ended");
    }
    return Graph{id, graph};
  }

  // The graph gets the only strong reference to a token. The driver drops it
  // on a thread of its own, where no CUDA call is allowed.
  absl::StatusOr<std::weak_ptr<void>> Watch(Graph graph) override {
    using Token = std::shared_ptr<void>;
    auto token = std::make_unique<Token>(std::make_shared<char>());
    std::weak_ptr<void> watch = *token;
    CUuserObject object = nullptr;
    HEADROOM_RETURN_IF_ERROR(context_->Call("cuUserObjectCreate", [&] {
      return cu_.UserObjectCreate(
          &object, token.get(),
          [](void* owned) { delete static_cast<Token*>(owned); }, 1,
          CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    }));
    std::ignore = token.release();
    HEADROOM_RETURN_IF_ERROR(context_->Call("cuGraphRetainUserObject", [&] {
      const CUresult result =
          cu_.GraphRetainUserObject(static_cast<CUgraph>(graph.handle), object,
                                    1, CU_GRAPH_USER_OBJECT_MOVE);
      if (result != CUDA_SUCCESS) cu_.UserObjectRelease(object, 1);
      return result;
    }));
    return watch;
  }

  // Events are pooled by context: creating one is slow under contention, and
  // only a stream of its own context can record it.
  absl::StatusOr<Event> NewEvent(Stream stream) override {
    CUcontext owner = nullptr;
    HEADROOM_RETURN_IF_ERROR(Call(stream, "cuStreamGetCtx", [&] {
      return cu_.StreamGetCtx(stream.handle(), &owner);
    }));
    return NewEventIn(owner);
  }

  absl::StatusOr<Event> NewEventLike(const Event& event) override {
    return NewEventIn(std::get_deleter<Recycle>(event)->owner);
  }

  absl::Status Record(const Event& event, Stream stream) override {
    return Call(stream, "cuEventRecord", [&] {
      return cu_.EventRecord(Handle(event), stream.handle());
    });
  }

  absl::Status MakeWait(Stream stream, const Event& event) override {
    return Call(stream, "cuStreamWaitEvent", [&] {
      return cu_.StreamWaitEvent(stream.handle(), Handle(event), 0);
    });
  }

  bool Finished(const Event& event) override {
    CUresult result = CUDA_ERROR_NOT_READY;
    context_
        ->Call("cuEventQuery",
               [&] {
                 result = cu_.EventQuery(Handle(event));
                 return result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result;
               })
        .IgnoreError();
    return result == CUDA_SUCCESS;
  }

  absl::Status Synchronize(const Event& event) override {
    return context_->Call("cuEventSynchronize",
                          [&] { return cu_.EventSynchronize(Handle(event)); });
  }

  absl::Status SynchronizeDevice() override {
    for (CUcontext context : Contexts()) {
      HEADROOM_RETURN_IF_ERROR(context_->CallIn(
          context, "cuCtxSynchronize", [&] { return cu_.CtxSynchronize(); }));
    }
    return absl::OkStatus();
  }

  absl::Status WaitByFreeing() override {
    for (CUcontext context : Contexts()) {
      HEADROOM_RETURN_IF_ERROR(context_->CallIn(context, "cuMemFreeHost", [&] {
        return frees_wait_ ? FreeSomething() : FreeBesideWork();
      }));
    }
    return absl::OkStatus();
  }

 private:
  struct Recycle {
    void operator()(CUevent event) const {
      const Hold hold(streams->spare_lock_);
      streams->spare_events_[owner].push_back(event);
    }

    CudaStreams* streams;
    CUcontext owner;
  };

  absl::StatusOr<Event> NewEventIn(CUcontext owner) {
    CUevent event = TakeSpare(owner);
    if (event == nullptr) {
      HEADROOM_RETURN_IF_ERROR(context_->CallIn(owner, "cuEventCreate", [&] {
        return cu_.EventCreate(&event, CU_EVENT_DISABLE_TIMING);
      }));
    }
    return Event(event, Recycle{this, owner});
  }

  std::vector<CUcontext> Contexts() {
    std::vector<CUcontext> contexts = {context_->handle()};
    const Hold hold(spare_lock_);
    for (const auto& [owner, events] : spare_events_) {
      if (owner != contexts.front()) contexts.push_back(owner);
    }
    return contexts;
  }

  // Pinned memory, since the device may be full.
  CUresult FreeSomething() {
    void* block = nullptr;
    const CUresult result = cu_.MemHostAlloc(&block, 1, 0);
    if (result != CUDA_SUCCESS) return result;
    const CUresult freed = cu_.MemFreeHost(block);
    if (freed != CUDA_SUCCESS) cu_.MemFreeHost(block);
    return freed;
  }

  // CUDA says only that a free may wait. So the first is made beside slow work
  // on a stream that nothing else orders, to see that it does.
  CUresult FreeBesideWork() {
    CUstream stream = nullptr;
    CUresult result = cu_.StreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    if (result != CUDA_SUCCESS) return result;
    const CUhostFn sleep = [](void*) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    };
    result = cu_.LaunchHostFunc(stream, sleep, nullptr);
    if (result == CUDA_SUCCESS) result = FreeSomething();
    if (result == CUDA_SUCCESS) result = cu_.StreamQuery(stream);
    cu_.StreamDestroy(stream);
    frees_wait_ = result == CUDA_SUCCESS;
    return result;
  }

  // A named stream knows its context, so the call usually needs none current.
  // The two default streams mean whichever context is.
  template <typename DriverCall>
  CUresult OnStream(Stream stream, DriverCall call) {
    CUresult result = CUDA_ERROR_INVALID_CONTEXT;
    if (!stream.is_legacy() && !stream.is_per_thread()) result = call();
    if (result != CUDA_ERROR_INVALID_CONTEXT) [[likely]] {
      return result;
    }
    CUcontext context = context_->handle();
    result = cu_.CtxPushCurrent(context);
    if (result != CUDA_SUCCESS) return result;
    result = call();
    cu_.CtxPopCurrent(&context);
    return result;
  }

  template <typename DriverCall>
  absl::Status Call(Stream stream, const char* name, DriverCall call) {
    if (!context_->usable()) return context_->Health();
    const CUresult result = OnStream(stream, call);
    if (result == CUDA_SUCCESS) return absl::OkStatus();
    return context_->Check(result, name);
  }

  CUevent TakeSpare(CUcontext owner) {
    const Hold hold(spare_lock_);
    std::vector<CUevent>& spares = spare_events_[owner];
    if (spares.empty()) {
      // Recycling must not need memory.
      spares.reserve(std::bit_ceil(++events_created_));
      return nullptr;
    }
    CUevent event = spares.back();
    spares.pop_back();
    return event;
  }

  const std::shared_ptr<CudaContext> context_;
  const Driver& cu_;
  alignas(64) SpinLock spare_lock_;  // Away from what warm calls read.
  std::map<CUcontext, std::vector<CUevent>> spare_events_
      ABSL_GUARDED_BY(spare_lock_);
  size_t events_created_ ABSL_GUARDED_BY(spare_lock_) = 0;
  std::atomic<bool> frees_wait_ = false;
};

}  // namespace

std::unique_ptr<Streams> OpenCudaStreams(std::shared_ptr<CudaContext> context) {
  return std::make_unique<CudaStreams>(std::move(context));
}

}  // namespace headroom
