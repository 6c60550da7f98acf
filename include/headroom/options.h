// Everything that can be set about an allocator.

#ifndef HEADROOM_OPTIONS_H_
#define HEADROOM_OPTIONS_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "headroom/export.h"

namespace headroom {

// As a device number: the calling thread's current device, or 0 if it has none.
inline constexpr int kCurrentDevice = -1;

enum class BackendKind {
  kCuda,    // Device memory.
  kPinned,  // Page-locked host memory, ordered by CUDA streams.
  kHost,    // Ordinary memory, for machines without a GPU.
  kDry,     // Addresses with nothing behind them, for replays.
};

// docs/options.md describes each field, which has a text key of the same name.
struct HEADROOM_API Options {
  // Reads "limit=8GiB,backend=host". An error names the key or value at fault.
  static absl::StatusOr<Options> Parse(std::string_view text);
  // Parses HEADROOM_OPTIONS.
  static absl::StatusOr<Options> FromEnvironment();

  BackendKind backend = BackendKind::kCuda;
  int device = kCurrentDevice;

  // The most memory that the allocator holds, cache included. By default the
  // whole device, or half of the available RAM for host memory.
  std::optional<uint64_t> limit;
  // Device memory left to cuBLAS, cuDNN and NCCL for as long as cached pages
  // can be remapped instead. By default 1/32 of the device, up to 1 GiB.
  std::optional<uint64_t> device_reserve;
  // False takes memory in fixed regions, which legacy IPC needs.
  bool vmm = true;

  // False never makes a stream, or the host, wait for another stream's work.
  bool cross_stream_waits = true;
  // How long a failing request waits for other threads to free memory.
  std::chrono::milliseconds oom_wait{0};

  // Paths, in which %d stands for the device and %p for the process id.
  std::string dump_on_oom;  // A dump, rewritten at each failure.
  std::string record;       // A trace of every call, as RMM CSV.

  // Debugging. Each of these takes every call off the warm path.
  bool stacks = false;       // Name owners by call stack as well as by tag.
  bool leak_report = false;  // List the live blocks at the end.
  bool annotate = false;     // Show block bounds to ASan and compute-sanitizer.
  uint64_t fail_nth = 0;     // Refuse this allocation, counted from 1.

  // How long the host waits for queued work before a request fails.
  std::chrono::milliseconds work_wait{10'000};
};

// "cuda", "pinned", "host" or "dry".
HEADROOM_API const char* BackendName(BackendKind backend);

}  // namespace headroom

#endif  // HEADROOM_OPTIONS_H_
