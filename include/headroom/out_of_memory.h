// A failed allocation, as data.

#ifndef HEADROOM_OUT_OF_MEMORY_H_
#define HEADROOM_OUT_OF_MEMORY_H_

#include <cstdint>
#include <new>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/diagnosis.h"
#include "headroom/export.h"

namespace headroom {

// The live blocks of one tag. The name is empty for untagged blocks.
struct OwnerUsage {
  std::string name;
  uint64_t bytes = 0;
  uint64_t blocks = 0;
};

struct OwnerStatistics : OwnerUsage {
  uint64_t peak_bytes = 0;  // Since the last ResetPeaks().
};

// reserved_bytes = in_use_bytes + cached_bytes + pending_bytes + graph_bytes.
struct HEADROOM_API OutOfMemory {
  // The figures in the form that Diagnose() takes.
  MemoryFigures Figures() const;
  // A few lines: the cause and its arithmetic, the pool, the largest owners.
  std::string Message() const;
  // RESOURCE_EXHAUSTED with Message(), carrying this for GetOutOfMemory().
  absl::Status ToStatus() const;

  Cause cause = Cause::kUndetermined;
  std::string backend;
  int device = 0;
  bool remaps = true;  // False where memory comes in fixed regions.
  std::string tag;     // The owner that the block would have had.

  uint64_t requested_bytes = 0;
  uint64_t limit_bytes = 0;
  uint64_t capacity_bytes = 0;     // The whole device.
  uint64_t device_free_bytes = 0;  // Held by nobody.
  uint64_t reserved_bytes = 0;
  uint64_t in_use_bytes = 0;
  uint64_t cached_bytes = 0;
  uint64_t pending_bytes = 0;  // Freed, and waiting for queued work.
  uint64_t graph_bytes = 0;    // Free, but private to a CUDA graph.
  uint64_t largest_free_bytes = 0;
  // With this much more memory the request succeeds, whatever pages are part
  // used. Zero only for an injected failure.
  uint64_t shortfall_bytes = 0;

  std::vector<OwnerUsage> largest_owners;
  // Of the cached bytes, those in pages that no block touches.
  uint64_t whole_page_bytes = 0;
};

// The failure behind a status that came from a refused allocation.
HEADROOM_API std::optional<OutOfMemory> GetOutOfMemory(
    const absl::Status& status);

// Thrown by the adapters whose hosts expect an exception.
class HEADROOM_API BadAlloc : public std::bad_alloc {
 public:
  explicit BadAlloc(OutOfMemory failure)
      : failure_(std::move(failure)), message_(failure_.Message()) {}

  const char* what() const noexcept override { return message_.c_str(); }
  const OutOfMemory& failure() const { return failure_; }

 private:
  OutOfMemory failure_;
  std::string message_;
};

// Throws BadAlloc if the status carries a failure, and else std::runtime_error.
[[noreturn]] HEADROOM_API void ThrowStatus(const absl::Status& status);

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  if (!result.ok()) ThrowStatus(result.status());
  return *std::move(result);
}

}  // namespace headroom

#endif  // HEADROOM_OUT_OF_MEMORY_H_
