// Why an allocation failed, worked out from its figures alone. One diagnosis
// serves Headroom's own failures and those read from other programs' logs.

#ifndef HEADROOM_DIAGNOSIS_H_
#define HEADROOM_DIAGNOSIS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "headroom/export.h"

namespace headroom {

// The values are part of the C interface; add new ones at the end.
enum class Cause {
  kNotOom,           // No allocation failed.
  kRequestTooLarge,  // The request alone exceeds the device.
  kCapped,           // A configured limit refused it.
  kHeldByOthers,     // Memory outside the allocator is in the way.
  kFragmentation,    // There were enough bytes, but not in one piece.
  kExhausted,        // Live blocks fill the memory.
  kUndetermined,     // The figures do not decide.
  kPendingWork,      // Freed memory still waits for queued work.
  kGraphs,           // CUDA graphs hold the memory.
  kPartUsedPages,    // The free bytes share their pages with live blocks.
  kInjected,         // The failure was asked for, as a test.
  kRefusedWithRoom,  // The driver refused although it reported room.
};

// The state of an allocator when it refused a request, in bytes. A log leaves
// unset what it does not say.
struct MemoryFigures {
  std::optional<uint64_t> requested;
  std::optional<uint64_t> capacity;      // The whole device.
  std::optional<uint64_t> cap;           // A configured limit.
  std::optional<uint64_t> reserved;      // Held by the allocator.
  std::optional<uint64_t> in_use;        // Of that, in live blocks.
  std::optional<uint64_t> device_free;   // Held by nobody.
  std::optional<uint64_t> largest_free;  // The largest free chunk.
  // TensorFlow's Limit: the share of the device that it took for itself.
  std::optional<uint64_t> budget;
  // What a configured limit left, where the log does not give the limit.
  std::optional<uint64_t> room_under_cap;
  bool growth_refused = false;  // The driver refused what the limit allowed.

  // Only Headroom knows these.
  struct Unusable {
    uint64_t pending = 0;      // Freed, and waiting for queued work.
    uint64_t graphs = 0;       // Free, but private to a graph.
    bool remaps = true;        // Whether free pages can be moved together.
    uint64_t whole_pages = 0;  // Cached, and of use.
  };
  std::optional<Unusable> unusable;
};

struct Diagnosis {
  Cause cause = Cause::kUndetermined;
  std::string arithmetic;  // One sentence with the sum that shows the cause.
  // The least that live blocks must shrink by; zero if that is not the trouble,
  // unset if the figures do not say.
  std::optional<uint64_t> shortfall;
};

HEADROOM_API Diagnosis Diagnose(const MemoryFigures& figures);

// "request_too_large" and so on, and back.
HEADROOM_API const char* CauseName(Cause cause);
HEADROOM_API std::optional<Cause> CauseFromName(std::string_view name);

}  // namespace headroom

#endif  // HEADROOM_DIAGNOSIS_H_
