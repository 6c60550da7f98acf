// The test's side of the fake.

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "tests/fake_cuda/breach.h"
#include "tests/fake_cuda/fake_cuda.h"
#include "tests/fake_cuda/state.h"
#include "tests/fake_cuda/work.h"

namespace fake_cuda {
namespace {

void Queue(CUstream stream, WorkList::Work work) {
  const Locked state;
  Stream* found = state->Find(stream);
  Require(found != nullptr, "a launch has no context");
  state->Queue(*found, std::move(work));
}

}  // namespace

void Reset(const Machine& machine) { Locked().Replace(machine); }

void ResetContext(int device) { ++Locked()->context_resets[device]; }

void Resize(uint64_t capacity) { Locked()->machine.capacity = capacity; }

void Launch(CUstream stream, const void* pointer, uint64_t bytes) {
  Queue(stream, {.addresses = {{reinterpret_cast<uint64_t>(pointer), bytes}}});
}

void Launch(CUstream stream, std::function<void()> kernel) {
  Queue(stream, {.run = std::move(kernel)});
}

void Stall(CUstream stream) { Queue(stream, {.stalled = true}); }

void Resume() { Locked()->work.Resume(); }

void FinishOne(uint64_t choice) { Locked()->FinishOne(choice); }

void FinishAll() {
  const Locked state;
  for (int device = 0; device < state->machine.devices; ++device) {
    Require(state->FinishDevice(device) == CUDA_SUCCESS,
            "a test finishes stalled work");
  }
}

void AnnounceDeadGraphs() { DeliverDeaths(*Locked()); }

CUresult WaitBeforeFree() {
  if (instant) return CUDA_SUCCESS;
  return EnterAndWait("cudaFree", [](State& state) {
    state.RequireSafeDuringCapture();
    return state.FinishDevice(this_thread.device());
  });
}

bool HasQueuedWork() { return !Locked()->work.all().empty(); }

void RunAsHostCallback(const std::function<void()>& callback) {
  this_thread.in_callback = true;
  callback();
  this_thread.in_callback = false;
}

void InvalidateCapture(CUstream stream) {
  Locked()->Find(stream)->capture->invalidated = true;
}

void FailNthCall(uint64_t n, CUresult result) {
  const Locked state;
  state->calls_until_failure = n;
  state->failure = result;
}

bool FailureIsArmed() { return Locked()->calls_until_failure > 0; }

void SetHook(std::function<void(std::string_view)> hook) {
  Locked()->hook =
      hook ? std::make_shared<decltype(hook)>(std::move(hook)) : nullptr;
}

void Sabotage(std::string call) { Locked()->sabotaged = std::move(call); }

Holdings Held() {
  const Locked state;
  Holdings held = state->memory.Held();
  held.events = state->events.all().size();
  return held;
}

bool IsMappedTwice(const void* pointer) {
  const auto address = reinterpret_cast<uint64_t>(pointer);
  return Locked()->memory.BackingOf(address).value().mappings > 1;
}

uint64_t Calls(std::string_view prefix) {
  const Locked state;
  uint64_t total = 0;
  for (const auto& [name, count] : state->calls) {
    if (name.starts_with(prefix)) total += count;
  }
  return total;
}

InstantCalls InstantCallsOfThread() { return this_thread.instant_calls; }

uint64_t PeakBytes() { return Locked()->memory.peak(); }

}  // namespace fake_cuda
