// Attempt(), with all that it saw.

#ifndef HEADROOM_ALLOCATOR_RECOVERY_VERDICT_H_
#define HEADROOM_ALLOCATOR_RECOVERY_VERDICT_H_

#include <cstdint>
#include <exception>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/memory_watch.h"

namespace headroom {

struct Verdict {
  // The bytes that the work took, or had asked for when it ran out. 0 if that
  // is not known.
  uint64_t Demand() const;
  // For when no smaller try is left: returns or rethrows the doubtful error, so
  // that it is not lost. OK if there is none.
  absl::Status RaiseDoubtfulError() const;

  Outcome outcome;
  MemoryWatch::Reading seen;
  // An error that counts as out of memory only for having followed a refusal.
  absl::Status doubtful_status;
  std::exception_ptr doubtful_exception;
};

// Judges one attempt after another at the same work.
class Judge {
 public:
  explicit Judge(Allocator& allocator) : allocator_(allocator) {}

  Verdict Try(const Work<>& work);

 private:
  Allocator& allocator_;
  // The size of a request that the work has done without.
  uint64_t survived_bytes_ = 0;
};

// The same code and payloads under another message.
absl::Status Reworded(const absl::Status& status, absl::string_view message);

}  // namespace headroom

#endif  // HEADROOM_ALLOCATOR_RECOVERY_VERDICT_H_
