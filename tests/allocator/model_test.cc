// A short run of what `./dev soak` does at length.

#include <gtest/gtest.h>

#include <cstdint>
#include <string>

#include "tests/model/random_program.h"

namespace headroom {
namespace {

ProgramCoverage RunPrograms(const std::string& sabotaged = "") {
  ProgramCoverage coverage;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    RunRandomProgram(seed, 2000, coverage, sabotaged);
  }
  return coverage;
}

TEST(ModelTest, RandomProgramsBreachNothing) {
  const ProgramCoverage coverage = RunPrograms();
  EXPECT_GT(coverage.judged_refusals, coverage.refusals / 2);
  EXPECT_GT(coverage.blocks_on_second_mappings, 0U);
  EXPECT_GT(coverage.remapped_bytes, 0U);
  EXPECT_GT(coverage.stream_waits, 0U);
  EXPECT_GT(coverage.synchronizations, 0U);
  EXPECT_GT(coverage.graph_launches, 0U);
}

// `./dev mutate` removes the allocator's waits one at a time instead.
TEST(ModelDeathTest, ItFailsWithoutEachKindOfOrdering) {
  for (const char* call : {"cuStreamWaitEvent", "cuEventRecord", "cuEventQuery",
                           "cuMemSetAccess"}) {
    EXPECT_DEATH(RunPrograms(call), "CUDA contract breach") << call;
  }
}

}  // namespace
}  // namespace headroom
