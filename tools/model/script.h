// A recording reduced to the calls that an allocator would get.

#ifndef HEADROOM_TOOLS_MODEL_SCRIPT_H_
#define HEADROOM_TOOLS_MODEL_SCRIPT_H_

#include <cstdint>
#include <vector>

#include "tools/model/recording.h"

namespace headroom {

// It begins by allocating the blocks that predate the recording. A failure that
// ended the run is its last call. Failures that the program handled are left
// out, since it went on without that memory.
struct Script {
  struct Call {
    uint64_t bytes = 0;
    uint32_t slot = 0;    // A small number that names the block while it lives.
    uint32_t stream = 0;  // An index into `streams`.
    uint32_t owner = 0;   // An index into the recording's owners.
    uint32_t position : 31 = 0;  // In the file. Zero if before the recording.
    bool allocates : 1 = false;
  };

  std::vector<Call> calls;
  // Frees what `calls` leaves live, so that they can be played again.
  std::vector<Call> cleanup;
  std::vector<uint64_t> streams;  // Their handles, in order of first use.
  uint32_t slots = 0;
  uint64_t peak_live_bytes = 0;  // As requested, before rounding.
};

// Ends with the request of `last`, one of its failures, unless that is null.
Script ScriptUpTo(const Recording& recording, const Recording::Failure* last);

inline Script ScriptOf(const Recording& recording) {
  return ScriptUpTo(recording, recording.FinalFailure());
}

}  // namespace headroom

#endif  // HEADROOM_TOOLS_MODEL_SCRIPT_H_
