// `headroom top`.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "tests/explain/commands.h"
#include "tests/support/shell.h"

namespace headroom {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;

constexpr char kStart[] =
    "Action,Pointer,Size,Owner\n"
    "allocate,0x1,1024,weights\n"
    "allocate,0x2,4096,\x1b[2J\n"
    "allocate,0x3,2048,cache\n"
    "allocate failure,0x0,8192,batch\n"
    "free,0x3,2048,\n";

TEST(TopTest, ShowsUseOwnersAndFailuresUpToTheLastWholeLine) {
  const std::string path =
      WriteScratch("top.csv", kStart + std::string("allocate,0x4,99") +
                                  std::string(300'000, '\0'));
  EXPECT_EQ(
      Shell("headroom top --once --limit 10KiB " + path).out,
      R"(in use    [###############...............] 5.00 KiB of the 10.00 KiB limit
peak      7.00 KiB, in 5 events
failures  1; the last was 8.00 KiB with 7.00 KiB in use,
          for batch

      bytes   blocks  share        owner
   4.00 KiB        1  [########..] \x1b[2J
   1.00 KiB        1  [##........] weights
)");
}

TEST(TopTest, FollowsAGrowingTraceAndANewRunUntilTheJobEnds) {
  WriteScratch("growing.csv", kStart + std::string("allocate,0x4,99"));
  const ShellResult result = Shell("cd " + ScratchPath("") + R"(
      await() { for _ in $(seq 400); do grep -q "$1" screens && break; sleep .05; done; }
      exec 9>>growing.csv; flock 9
      headroom top growing.csv >screens 9>&- &
      await '5 events'; echo 9,late >&9
      await '6 events'; printf 'Action,Pointer,Size\nallocate,0x1,7\n' >growing.csv
      await ' 1 events'; exec 9>&-
      wait $! && cat screens)");
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_THAT(result.out,
              ContainsRegex("999 B[^\n]*late.*7 B of the 7 B peak"));
}

TEST(TopTest, RefusesWhatIsNotATrace) {
  EXPECT_THAT(ErrorFrom("headroom top " + ScratchPath("absent")),
              HasSubstr("No such file"));
  EXPECT_THAT(ErrorFrom("headroom top " HEADROOM_SOURCE_DIR
                        "/tools/samples/gpt2-varlen.csv.gz"),
              HasSubstr("not a trace in plain CSV"));
  EXPECT_THAT(
      ErrorFrom("headroom top " +
                WriteScratch("bad.csv", kStart + std::string("free,zz,1,\n"))),
      AllOf(HasSubstr("line 7"), HasSubstr("hexadecimal")));
}

}  // namespace
}  // namespace headroom
