// The C interface, and the life of a process around it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "headroom/snapshot.h"
#include "tests/support/shell.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using testing::HasSubstr;

constexpr char kOnHost[] = "HEADROOM_OPTIONS=backend=host,limit=64MiB";

ShellResult RunScene(const std::string& environment, const std::string& scene) {
  return Shell(environment + " c_program " + scene);
}

void ExpectPasses(const std::string& environment, const std::string& scene) {
  const ShellResult result = RunScene(environment, scene);
  EXPECT_EQ(result.exit_code, 0) << result.err;
}

TEST(ProcessTest, ACProgramRunsOutLearnsWhyAndGoesOn) {
  ExpectPasses(kOnHost, "recover " + ScratchPath("c.json"));
  EXPECT_EQ(Must(Snapshot::FromJson(ReadFile(ScratchPath("c.json"))))
                .OwnersBySize()
                .at(0)
                .name,
            "cache");
}

TEST(ProcessTest, MisuseInCIsNamed) { ExpectPasses(kOnHost, "misuse"); }

TEST(ProcessTest, ABadOptionIsNamed) {
  EXPECT_THAT(RunScene("HEADROOM_OPTIONS=limt=1", "").err,
              HasSubstr("HEADROOM_OPTIONS: unknown option \"limt\""));
}

TEST(ProcessTest, OptionsAsPeopleMistypeThemAreNamed) {
  EXPECT_THAT(RunScene("HEADROOM_OPTIONS='dump_on_oom=x;limit=1GiB'", "").err,
              HasSubstr("comma between the options dump_on_oom and limit"));
  EXPECT_THAT(RunScene("HEADROOM_OPTIONS=record=true", "").err,
              HasSubstr("\"true\" is not a path"));
}

TEST(ProcessTest, ADumpToStandardErrorKeepsTheLog) {
  const std::string log = WriteScratch("job.log", "step 1\n");
  RunScene(kOnHost, "recover /dev/stderr 2>>" + log);
  EXPECT_THAT(ReadFile(log), testing::StartsWith("step 1\n{"));
}

TEST(ProcessTest, AForkedChildSharesNeitherPagesNorTrace) {
  const std::string trace = ScratchPath("fork.csv");
  ExpectPasses(kOnHost + (",record=" + trace), "fork-host");
  EXPECT_EQ(std::ranges::count(ReadFile(trace), '\n'), 3);
}

TEST(ProcessTest, ATraceHasEveryCallOfAKilledProgram) {
  const std::string trace = ScratchPath("killed.csv");
  RunScene(kOnHost + (",record=" + trace), "calls kill");
  EXPECT_EQ(std::ranges::count(ReadFile(trace), '\n'), 20'001);
}

TEST(ProcessTest, ATraceThatCannotBeWrittenCostsOnlyTheTrace) {
  const std::string record = kOnHost + std::string(",record=");
  for (const std::string& command :
       {"(" + record + "/dev/stdout c_program calls; echo $? >&2) | true",
        record + "/dev/full c_program calls; echo $? >&2"}) {
    EXPECT_THAT(Shell(command).err, testing::ContainsRegex("ends here.*\n0\n"));
  }
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST(ProcessTest, ASmallAddressSpaceIsEnoughForWhatIsUsed) {
  ExpectPasses("ulimit -v 100000; HEADROOM_OPTIONS=backend=host,limit=16GiB",
               "calls");
}
#endif

TEST(ProcessTest, TheDefaultAllocatorReportsLeaksAtExit) {
  EXPECT_THAT(RunScene(kOnHost + std::string(",leak_report=1"), "").err,
              HasSubstr("256 B never freed"));
}

#ifdef HEADROOM_HAS_CUDA
constexpr char kOnFake[] = "LD_LIBRARY_PATH='" HEADROOM_BINARY_DIR
                           "/fake_cuda' HEADROOM_OPTIONS=limit=64MiB";

TEST(ProcessTest, TheSameProgramRunsOnCuda) {
  ExpectPasses(kOnFake, "recover /dev/null");
  ExpectPasses(kOnFake, "misuse");
  ExpectPasses(kOnFake + std::string(" FAKE_CUDA=two-devices"), "misuse");
}

TEST(ProcessTest, AFreeAfterTheDriverHasShutDownSucceeds) {
  const ShellResult result = RunScene(kOnFake, "exit");
  EXPECT_EQ(result.out, "freed late\n") << result.err;
}

TEST(ProcessTest, AForkedChildLeavesTheDriverAlone) {
  ExpectPasses(kOnFake, "fork");
}

TEST(ProcessTest, AMissingOldOrStubDriverIsNamed) {
  WriteScratch("libcuda.so.1", "");
  EXPECT_THAT(RunScene("LD_LIBRARY_PATH=" + ScratchPath(""), "").err,
              HasSubstr("no usable CUDA driver"));
  EXPECT_THAT(
      RunScene("LD_LIBRARY_PATH='" HEADROOM_BINARY_DIR "/old_driver'", "").err,
      HasSubstr("older than CUDA 12.0"));
  EXPECT_THAT(RunScene(kOnFake + std::string(" FAKE_CUDA=stub"), "").err,
              HasSubstr("link-time stub"));
}
#endif

}  // namespace
}  // namespace headroom
