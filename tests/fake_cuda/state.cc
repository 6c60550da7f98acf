#include "tests/fake_cuda/state.h"

#include <cuda.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "headroom/cuda_codes.h"
#include "tests/fake_cuda/breach.h"

namespace fake_cuda {
namespace {

bool Asked(std::string_view word) {
  const char* words = std::getenv("FAKE_CUDA");
  return words != nullptr &&
         std::string_view(words).find(word) != std::string_view::npos;
}

// The host must be able to hold it.
constexpr uint64_t kEmulatedCapacity = uint64_t{8} << 30;

constinit std::mutex mutex;
constinit std::atomic<bool> shut_down = false;
const bool kStub = Asked("stub");
bool forked = false;
const int kWatchesForks =
    pthread_atfork(nullptr, nullptr, [] { forked = true; });

std::unique_ptr<State>& TheState() {
  static auto* const state = new std::unique_ptr<State>(new State(
      {.devices = Asked("two-devices") ? 2 : 1,
       .capacity = Asked("emulate") ? kEmulatedCapacity : Machine().capacity,
       .emulate = Asked("emulate"),
       .instant = Asked("instant")}));
  return *state;
}

}  // namespace

constinit thread_local Thread this_thread [[gnu::tls_model("initial-exec")]];
bool instant = Asked("instant");

Locked::Locked() : lock_(mutex), state_(TheState()) {}

void Locked::Replace(const Machine& machine) {
  state_ = std::make_unique<State>(machine);
  instant = machine.instant;
  this_thread = {};
}

CUresult Enter(std::string_view name,
               const std::function<CUresult(State&)>& body) {
  if (kStub) return CUDA_ERROR_STUB_LIBRARY;
  Require(!this_thread.in_callback, "a host callback calls CUDA");
  Require(!shut_down, "CUDA is called after it has shut down");
  if (name == "cuInit") {
    [[maybe_unused]] static const int once =
        std::atexit([] { shut_down = true; });
  }
  if (!instant) {
    Require(!forked, "a forked child calls CUDA");
    const auto hook = Locked()->hook;
    if (hook) (*hook)(name);
  }
  const Locked state;
  ++state->calls[name];
  if (!state->dying.empty() && --state->calls_until_deaths == 0) {
    DeliverDeaths(*state);
  }
  if (state->sticky != CUDA_SUCCESS) return state->sticky;
  const bool due = state->calls_until_failure == 1;
  if (state->calls_until_failure > 0) --state->calls_until_failure;
  if (due) {
    if (headroom::IsStickyCudaError(state->failure)) {
      state->sticky = state->failure;
    }
    return state->failure;
  }
  return name == state->sabotaged ? CUDA_SUCCESS : body(*state);
}

CUresult EnterAndWait(std::string_view name,
                      const std::function<CUresult(State&)>& body) {
  CUresult result = Enter(name, body);
  while (result == CUDA_ERROR_NOT_READY) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    result = body(*Locked());
  }
  return result;
}

void DeliverDeaths(State& state) {
  if (state.dying.empty()) return;
  std::thread([dying = std::exchange(state.dying, {})] {
    for (const auto& destroy : dying) RunAsHostCallback(destroy);
  }).join();
}

State::~State() {
  work = {};
  graphs = {};
  executables = {};
  user_objects = {};
  DeliverDeaths(*this);
}

Stream State::NewStream(int device) {
  return {.id = ++last_id, .device = device};
}

Stream* State::Find(CUstream handle) {
  const bool legacy = handle == nullptr || handle == CU_STREAM_LEGACY;
  if (!legacy && handle != CU_STREAM_PER_THREAD) return &streams[handle];
  const int device = this_thread.device();
  if (device == Thread::kNoDevice) return nullptr;
  if (this_thread.serial == 0) this_thread.serial = ++last_id;
  const auto [entry, added] =
      default_streams.try_emplace({device, legacy ? 0 : this_thread.serial});
  if (added) {
    entry->second = NewStream(device);
    entry->second.legacy = legacy;
  }
  return &entry->second;
}

void State::ForEachStream(const std::function<void(Stream&)>& visit) {
  for (auto& [handle, stream] : streams.all()) visit(stream);
  for (auto& [key, stream] : default_streams) visit(stream);
}

bool State::IsBlocked(const Stream& stream) {
  if (!stream.legacy || captures.empty()) return false;
  bool blocked = false;
  ForEachStream([&](const Stream& other) {
    blocked |= other.capture && other.blocking && other.device == stream.device;
  });
  return blocked;
}

void State::RequireSafeDuringCapture() {
  if (this_thread.mode == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : captures) {
    const bool mine = capture->thread == std::this_thread::get_id() &&
                      capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    const bool global = this_thread.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
                        capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
    Require(!mine && !global, "an unsafe call spoils a capture");
  }
}

void State::FollowImplicitly(Stream& stream) {
  Require(!IsBlocked(stream), "the legacy stream spoils a capture");
  if (!stream.blocking || stream.capture) return;
  ForEachStream([&](const Stream& other) {
    if (other.device == stream.device && other.blocking &&
        other.legacy != stream.legacy) {
      stream.tail.clock.Include(other.tail.clock);
    }
  });
}

void State::Queue(Stream& stream, WorkList::Work queued) {
  FollowImplicitly(stream);
  queued.device = stream.device;
  for (const Span span : queued.addresses) {
    for (const Span piece : memory.Resolve(span, stream.device)) {
      queued.physical.push_back(piece);
    }
  }
  (stream.capture ? graphs[stream.capture->graph]->work : work)
      .Queue(stream.current_tail(), std::move(queued));
}

CUresult State::Finish(const Clock& clock) {
  if (work.IsStalled(clock)) return CUDA_ERROR_NOT_READY;
  if (machine.emulate) work.Run(clock, random);
  work.Finish(clock);
  return CUDA_SUCCESS;
}

CUresult State::FinishDevice(int device) {
  Clock all;
  for (const WorkList::Work& queued : work.all()) {
    if (queued.device == device) all.Include(queued.tail.clock);
  }
  ForEachStream([&](const Stream& stream) {
    if (stream.device == device) all.Include(stream.tail.clock);
  });
  return Finish(all);
}

void State::FinishOne(uint64_t choice) {
  if (work.all().empty()) return;
  Finish(Clock(work.all()[choice % work.all().size()].tail.clock));
}

}  // namespace fake_cuda
