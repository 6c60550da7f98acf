// Seeded random programs against the CUDA backend on the fake driver.

#ifndef HEADROOM_TESTS_MODEL_RANDOM_PROGRAM_H_
#define HEADROOM_TESTS_MODEL_RANDOM_PROGRAM_H_

#include <cstdint>
#include <string>

namespace headroom {

// What a run got to exercise.
struct ProgramCoverage {
  uint64_t allocations = 0;
  uint64_t refusals = 0;
  uint64_t judged_refusals = 0;
  uint64_t remapped_bytes = 0;
  uint64_t blocks_on_second_mappings = 0;
  uint64_t stream_waits = 0;
  uint64_t synchronizations = 0;
  uint64_t graph_launches = 0;
};

// The seed picks the options, the machine and the operations. The fake driver
// aborts on early reuse or unmapping; a disagreement with the shadow model or a
// broken invariant aborts too. `sabotaged` names a driver call to disable.
void RunRandomProgram(uint64_t seed, uint64_t operations,
                      ProgramCoverage& coverage,
                      const std::string& sabotaged = "");

}  // namespace headroom

#endif  // HEADROOM_TESTS_MODEL_RANDOM_PROGRAM_H_
