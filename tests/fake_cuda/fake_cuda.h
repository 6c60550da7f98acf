// Controls the fake libcuda.so.1, a test double that is never installed.
//
// Queued work finishes only when a test or a synchronising call says so, and
// the fake tracks what is ordered before what. It aborts, with "CUDA contract
// breach", on anything that is undefined or that would spoil a capture on a
// real driver, and on two unordered uses of one physical byte.
//
// It has addresses but no memory, unless it is emulating. Then memory is real,
// and work runs as it finishes: as late as it can, and in a random order among
// those that streams and events allow.
//
// Other processes set it up with FAKE_CUDA, a list of these words: "emulate",
// "instant", "stub", "two-devices".

#ifndef HEADROOM_TESTS_FAKE_CUDA_FAKE_CUDA_H_
#define HEADROOM_TESTS_FAKE_CUDA_FAKE_CUDA_H_

#include <cuda.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace fake_cuda {

inline constexpr uint64_t kGranularity = 2 << 20;

struct Machine {
  enum class Vmm { kWorks, kAbsent, kClaimedButRefused };

  int devices = 1;
  uint64_t capacity = uint64_t{80} << 30;  // Of each device.
  // Reported as free, but no allocation gets it.
  uint64_t unallocatable = 6 << 20;
  // Reported as taken, but there for the asking, as an integrated device's page
  // cache is.
  uint64_t reclaimable = 0;
  uint64_t addresses = uint64_t{128} << 40;  // Of the whole process.
  uint64_t largest_reservation = ~uint64_t{0};
  Vmm vmm = Vmm::kWorks;
  bool peer_access = true;
  // The first query after a record says "not ready", as on a real device,
  // unless a later event of the stream has been asked about.
  bool slow_events = false;
  // cuMemFree waits for the device. Nothing promises that, so freeing memory
  // under queued work is a breach either way.
  bool free_waits = true;
  bool emulate = false;
  uint64_t seed = 0;  // Of the order in which emulated work runs.
  // A stand-in for benchmarks: stream and event calls check nothing, take no
  // lock and find all work finished.
  bool instant = false;
};

// What the process holds.
struct Holdings {
  friend bool operator==(const Holdings&, const Holdings&) = default;

  uint64_t bytes = 0;
  uint64_t handles = 0;
  uint64_t mappings = 0;
  uint64_t reservations = 0;
  uint64_t addresses = 0;
  uint64_t events = 0;
};

// Forgets everything and starts again.
void Reset(const Machine& machine = {});
// As cudaDeviceReset() does to a primary context.
void ResetContext(int device);
void Resize(uint64_t capacity);

// Queues work that reads and writes these bytes.
void Launch(CUstream stream, const void* pointer, uint64_t bytes);
// Queues a kernel, which runs if the fake is emulating. The fake cannot tell
// which bytes it uses.
void Launch(CUstream stream, std::function<void()> kernel);
// Queues work that does not finish before Resume(), like a kernel that waits
// for the host. A call that waits for it blocks.
void Stall(CUstream stream);
void Resume();
// Finishes one piece of queued work, and all that is ordered before it.
void FinishOne(uint64_t choice);
void FinishAll();
// Delivers the news of dead graphs, which otherwise takes a few more calls.
void AnnounceDeadGraphs();
// The wait inside cudaFree. It is unsafe during a capture only in the way that
// any memory call is, while a wait for the whole device is never allowed.
CUresult WaitBeforeFree();
bool HasQueuedWork();
// Makes CUDA calls on this thread a breach while `callback` runs.
void RunAsHostCallback(const std::function<void()>& callback);
void InvalidateCapture(CUstream stream);

// The nth call from now returns `result`. A sticky one stays. Calls that only
// restore the thread's state are not counted. Zero cancels.
void FailNthCall(uint64_t n, CUresult result);
bool FailureIsArmed();
// Runs before each call, outside the fake's lock.
void SetHook(std::function<void(std::string_view call)> hook);
// Makes every such call succeed without effect, to show that a test needs it.
void Sabotage(std::string call);

Holdings Held();
bool IsMappedTwice(const void* pointer);
// Calls so far whose names start with `prefix`.
uint64_t Calls(std::string_view prefix = "");
// The calls that Machine::instant leaves out of that count.
struct InstantCalls {
  uint64_t probes = 0;
  uint64_t records = 0;
  uint64_t queries = 0;
  uint64_t waits = 0;
};
InstantCalls InstantCallsOfThread();
// Bytes of one device.
uint64_t PeakBytes();

}  // namespace fake_cuda

#endif  // HEADROOM_TESTS_FAKE_CUDA_FAKE_CUDA_H_
