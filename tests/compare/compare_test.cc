// `headroom compare`, as a user runs it, and the advice that rests on it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "headroom/bytes.h"
#include "tests/compare/recordings.h"
#include "tests/explain/inputs.h"
#include "tests/support/shell.h"
#include "tests/support/status.h"
#include "tools/compare/expandable_segments.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Optional;
using testing::StartsWith;

// Two gaps of 200 MiB either side of a live block, and a request for both.
std::string TwoGaps() {
  return Trace(absl::StrCat(
      "allocate,1,", 200 * kMiB, "\nallocate,2,", 200 * kMiB, "\nallocate,3,",
      200 * kMiB, "\nfree,1,0\nfree,3,0\nallocate,4,", 400 * kMiB, "\n"));
}

std::map<std::string, Json> ByName(const Json& comparison) {
  std::map<std::string, Json> allocators;
  for (const Json& allocator : comparison["allocators"])
    allocators[allocator["name"]] = allocator;
  return allocators;
}

TEST(CompareTest, SizesEveryAllocatorAndPricesThemOnOneDevice) {
  const Json json =
      JsonOf("headroom compare " + SamplePath("unet-segmentation"));
  EXPECT_EQ(json["peak_live_bytes"], 25'717'855'560);
  std::vector<std::string> names;
  for (const Json& allocator : json["allocators"]) {
    names.push_back(allocator["name"]);
    EXPECT_EQ(allocator["completed"], true);
    EXPECT_GT(allocator["driver_ms"], 0);
    EXPECT_GE(allocator["min_limit_bytes"], json["peak_live_bytes"]);
    EXPECT_GE(allocator["held_from_bytes"], allocator["min_limit_bytes"]);
    EXPECT_GE(json["device_bytes"], allocator["held_from_bytes"]);
  }
  EXPECT_THAT(names, ElementsAre("headroom", "headroom-no-vmm", "pytorch",
                                 "pytorch-expandable", "tensorflow-bfc",
                                 "rmm-pool", "cub", "cudamalloc"));
}

TEST(CompareTest, ALimitShowsWhoFitsAndWhyTheOthersFail) {
  const std::string compare = "headroom compare --limit 640MiB " + TwoGaps();
  auto allocators = ByName(JsonOf(compare));
  EXPECT_EQ(allocators["headroom"]["completed"], true);
  EXPECT_EQ(allocators["rmm-pool"]["min_limit_bytes"], 800 * kMiB);
  EXPECT_EQ(allocators["rmm-pool"]["failure"]["largest_free_bytes"],
            240 * kMiB);
  const ShellResult result = Shell(compare);
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_THAT(
      result.out,
      HasSubstr(
          "RMM pool fails at line 7 (fragmentation): 400.00 MiB requested with "
          "440.00 MiB free, but the largest piece is 240.00 MiB."));
  EXPECT_THAT(result.out, HasSubstr("CUDA context"));
}

TEST(CompareTest, GivingRegionsBackCountsAsWaitingForHeadroomToo) {
  auto allocators =
      ByName(JsonOf("headroom compare --limit 640MiB " + TwoGaps()));
  EXPECT_EQ(allocators["pytorch"]["synchronizations"], 2);
  EXPECT_EQ(allocators["headroom-no-vmm"]["synchronizations"], 2);
  EXPECT_EQ(allocators["headroom"]["synchronizations"], 0);
}

TEST(CompareTest, ExitsWithOneIfNothingFits) {
  const ShellResult result =
      Shell("headroom compare --limit 500MiB " + TwoGaps());
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, StartsWith("This job needs 600.00 MiB"));
  EXPECT_THAT(result.out, HasSubstr("Each fails at line 4 (exhausted)"));
}

TEST(CompareTest, TakesAnyLimit) {
  for (const char* limit : {"1", "629145601", "1000TiB"}) {
    const Json json = JsonOf(
        absl::StrCat("headroom compare --limit ", limit, " ", TwoGaps()));
    EXPECT_EQ(ByName(json)["cudamalloc"]["min_limit_bytes"], 600 * kMiB);
  }
}

TEST(CompareTest, RefusesWhatItCannotSize) {
  EXPECT_THAT(Shell("headroom compare " + Trace("")).err,
              HasSubstr("no allocations"));
  EXPECT_THAT(Shell("headroom compare " +
                    Trace("allocate,1,18446744073709551615\nallocate,2,9\n"))
                  .err,
              HasSubstr("over the limit of 4.00 TiB"));
  const std::string trace = TwoGaps();
  EXPECT_THAT(Shell("headroom compare " + trace + " --html " + trace).err,
              HasSubstr("would overwrite"));
  EXPECT_THAT(Shell("headroom compare " + trace + " --html /dev/full").err,
              HasSubstr("No space"));
}

TEST(CompareTest, ThePageHasTheTableAndThePlots) {
  const std::string path = ScratchPath("compare.html");
  Shell("headroom compare --limit 640MiB --html " + path + " " + TwoGaps());
  const std::string page = ReadFile(path);
  EXPECT_THAT(
      page, HasSubstr("<td>RMM pool *</td><td>800.00 MiB</td><td>33.33%</td>"));
  EXPECT_THAT(page, HasSubstr("<figcaption>cudaMalloc, at most 600.00 MiB"));
  for (const char* fault : {"{{", "nan", "=\"inf", "http:", "https:"}) {
    EXPECT_THAT(page, Not(HasSubstr(fault)));
  }
}

TEST(CompareTest, ALongTraceShowsProgress) {
  std::string events;
  for (int i = 0; i < 100'000; ++i) events += "allocate,1,8\nfree,1,8\n";
  EXPECT_THAT(Shell("headroom compare " + Trace(events)).err,
              HasSubstr("8 of 8"));
  EXPECT_EQ(Shell("headroom compare " + TwoGaps()).err, "");
}

// A 240 MiB segment with a block in its middle, and a request that fails.
std::string FailedSnapshot(int request_mib, int device_free_mib) {
  return Pickled(
      "failed",
      absl::StrCat(
          "{'segments': [segment(0, (100, None), (40, 'a'), (100, None))],"
          " 'device_traces': [[event('alloc', 0, 100), event('alloc', 100, 40),"
          " event('free_completed', 0, 100), event('oom', ",
          device_free_mib, ", ", request_mib, ")]]}"));
}

std::optional<ExpandableVerdict> VerdictOn(const std::string& path) {
  const Recording recording = Must(ReadRecording(path));
  return TryExpandableSegments(recording, recording.failures.back());
}

TEST(ExpandableSegmentsTest, SaysWhetherAndByHowMuch) {
  EXPECT_THAT(VerdictOn(FailedSnapshot(160, 10)),
              Optional(FieldsAre(250 * kMiB, true, 50 * kMiB)));
  // There are 210 MiB free, but pages are 20 MiB.
  EXPECT_THAT(VerdictOn(FailedSnapshot(206, 10)),
              Optional(FieldsAre(250 * kMiB, false, 10 * kMiB)));
  // A cap must have refused this one.
  EXPECT_EQ(VerdictOn(FailedSnapshot(160, 900)), std::nullopt);
}

TEST(ExpandableSegmentsTest, ExplainAdvisesThemOnlyWhereTheyHelp) {
  const Json helps = JsonOf("headroom explain " + FailedSnapshot(160, 10));
  EXPECT_THAT(helps["notes"].dump(),
              HasSubstr("passes with 50.00 MiB to spare"));
  EXPECT_THAT(helps["advice"].dump(), HasSubstr("expandable_segments:True"));
  const Json futile = JsonOf("headroom explain " + FailedSnapshot(206, 10));
  EXPECT_EQ(futile["cause"], "fragmentation");
  EXPECT_THAT(futile["notes"].dump(),
              HasSubstr("still fails, 10.00 MiB short"));
  EXPECT_THAT(futile["advice"].dump(), Not(HasSubstr("expandable_segments")));
}

}  // namespace
}  // namespace headroom
