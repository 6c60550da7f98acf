// The script behind `./dev gpu-check`, on a bundle of programs that misbehave.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <iterator>
#include <string>

#include "tests/support/shell.h"

namespace headroom {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class CheckScriptTest : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::remove_all(ScratchPath("bundle"));
    std::filesystem::create_directories(ScratchPath("bundle/bin"));
    std::filesystem::copy(HEADROOM_SOURCE_DIR "/tools/dev/gpu-check.sh",
                          ScratchPath("bundle/gpu-check"));
    for (const char* program :
         {"contract_test", "demo_test", "driver_test", "kernels_test",
          "runtime_gpu_test", "driver_on_headroom_test", "thrust_test",
          "driver_bench", "kernels_bench", "interfaces_bench"}) {
      Program(program, "true");
    }
    Peers(400);
    Program("compute-sanitizer",
            "echo first; echo 'Invalid __global__ write'; echo last; exit 1");
    WriteScratch("bundle/python_check.py", "");
  }

  static void Program(const std::string& name, const std::string& script) {
    std::filesystem::permissions(
        WriteScratch("bundle/bin/" + name, "#!/bin/sh\n" + script + "\n"),
        std::filesystem::perms::owner_all);
  }
  static void Peers(int our_ns) {
    Program(
        "peers_bench",
        "echo Gpu/t/warm/headroom/x 1 ms mean_ns=" + std::to_string(our_ns) +
            "; echo Gpu/t/warm/cudaMallocAsync/x 1 ms mean_ns=1.6k");
  }
  static ShellResult Check(const std::string& environment = "") {
    return Shell(environment + " " + ScratchPath("bundle/gpu-check"));
  }
};

TEST_F(CheckScriptTest, APassLeavesTheTableAndWholeLogsInAFewFiles) {
  const ShellResult run = Check();
  EXPECT_EQ(run.exit_code, 0) << run.out;
  EXPECT_EQ(ReadFile(ScratchPath("bundle/logs/table.txt")), run.out);
  EXPECT_THAT(ReadFile(ScratchPath("bundle/logs/sanitizer.log")),
              ContainsRegex("first\n.*\nlast"));
  EXPECT_LE(
      std::distance(
          std::filesystem::directory_iterator(ScratchPath("bundle/logs")), {}),
      8);
}

TEST_F(CheckScriptTest, ErrorsSkipsAndMissedTargetsFail) {
  Program("driver_bench", "echo \"Gpu/page ERROR OCCURRED: 'no memory'\"");
  Program("kernels_bench", "echo Gpu/Conv 1 ms ratio=0.5 MISSES target 0.60");
  Program("demo_test", "echo '[  SKIPPED ] 2 tests'");
  Peers(1000);
  const ShellResult run = Check();
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_THAT(run.out, ContainsRegex("driver_bench +FAILED: an error"));
  EXPECT_THAT(run.out, ContainsRegex("kernels_bench +FAILED: Gpu/Conv misses"));
  EXPECT_THAT(run.out, ContainsRegex("peers_bench +FAILED: 1.6x"));
  EXPECT_THAT(run.out, ContainsRegex("demo_test +NOT RUN: no GPU"));
}

TEST_F(CheckScriptTest, AHangEndsAtTheDeadline) {
  Program("driver_bench", "trap '' TERM; sleep 1000");
  const ShellResult run = Check("GPU_CHECK_SECONDS=4");
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_THAT(run.out, HasSubstr("FAILED: timed out"));
  EXPECT_THAT(run.out, ContainsRegex("interfaces_bench +NOT RUN: out of time"));
}

TEST_F(CheckScriptTest, LibrariesAreFoundWherePipPutThem) {
  std::filesystem::create_directories(ScratchPath("site/nvidia/cudnn/lib"));
  Program("contract_test", "echo fact: $LD_LIBRARY_PATH");
  EXPECT_THAT(Check("PYTHONPATH=" + ScratchPath("site")).out,
              HasSubstr("site/nvidia/cudnn/lib"));
}

}  // namespace
}  // namespace headroom
