// `headroom replay` as a user runs it.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/snapshot.h"
#include "tests/compare/recordings.h"
#include "tests/explain/inputs.h"
#include "tests/support/shell.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr char kSample[] =
    "'" HEADROOM_SOURCE_DIR "/tools/samples/resnet50-fixed.csv.gz'";
constexpr char kTinyTrace[] =
    "Thread,Time,Action,Pointer,Size,Stream\n"
    "7,10:00:00.000001,allocate,0x100,3000000,0\n"
    "7,10:00:00.000002,allocate,0x200,500,0x55d0\n"
    "7,10:00:00.000003,allocate failure,(nil),99999999999,0\n"
    "8,10:00:00.000004,free,0x100,3000000,0x55d0\n"
    "7,10:00:00.000005,allocate,0x100,1000000,0\n";

uint64_t Figure(const ShellResult& result, const std::string& key) {
  const std::string label = "\"" + key + "\":";
  EXPECT_THAT(result.out, HasSubstr(label)) << result.err;
  return std::stoull(result.out.substr(result.out.find(label) + label.size()));
}

ShellResult ReplayText(const std::string& text) {
  return Shell("headroom replay --json " + WriteScratch("trace.csv", text));
}

TEST(ReplayTest, FindsTheSmallestLimitFromAPipe) {
  const ShellResult result = Shell(
      absl::StrCat("cat ", kSample, " | headroom replay - --min-limit --json"));
  EXPECT_EQ(Figure(result, "events"), 33'436U);
  EXPECT_EQ(Figure(result, "peak_live_bytes"), 11'717'673'232U);
  const uint64_t limit = Figure(result, "min_limit_bytes");
  const std::string replay =
      absl::StrCat("headroom replay ", kSample, " --limit ");
  EXPECT_EQ(Shell(absl::StrCat(replay, limit)).exit_code, 0);
  EXPECT_EQ(Shell(absl::StrCat(replay, limit - 2 * kMiB)).exit_code, 1);
}

TEST(ReplayTest, AFailurePrintsAndWritesTheDump) {
  const std::string dump = ScratchPath("replay.json");
  const ShellResult result = Shell(
      absl::StrCat("headroom replay ", kSample, " --limit 4GiB --dump ", dump));
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.out, HasSubstr("Out of memory (exhausted)"));
  EXPECT_THAT(result.out, HasSubstr("Regions ("));
  EXPECT_EQ(Must(Snapshot::FromJson(ReadFile(dump))).statistics.limit_bytes,
            4 * kGiB);
}

TEST(ReplayTest, EveryTraceAtHandCompletesAtOnePercentAboveItsPeak) {
  for (const char* folder : {"/tools/samples", "/../shared/traces"}) {
    std::error_code absent;
    for (const auto& file : std::filesystem::directory_iterator(
             HEADROOM_SOURCE_DIR + std::string(folder), absent)) {
      if (file.path().extension() != ".gz") continue;
      const std::string replay =
          absl::StrCat("headroom replay --json '", file.path().string(), "'");
      const uint64_t peak = Figure(Shell(replay), "peak_live_bytes");
      EXPECT_EQ(
          Shell(absl::StrCat(replay, " --limit ", peak + peak / 100)).exit_code,
          0)
          << file.path();
    }
  }
}

TEST(ReplayTest, WhatHeadroomRecordsItReplays) {
  const std::string path = ScratchPath("recorded.csv");
  {
    const auto allocator =
        Must(Allocator::Create({.backend = BackendKind::kDry, .record = path}));
    const Buffer kept =
        Must(allocator->Allocate(1000, Stream::FromValue(0x50)));
    Must(allocator->Allocate(5000));
  }
  const ShellResult result = Shell("headroom replay --json " + path);
  EXPECT_EQ(Figure(result, "events"), 4U);
  EXPECT_EQ(Figure(result, "peak_live_bytes"), 6000U);
}

TEST(ReplayTest, SavedCopiesGiveTheCleanFilesResult) {
  const ShellResult clean = ReplayText(kTinyTrace);
  EXPECT_EQ(Figure(clean, "peak_live_bytes"), 3'000'500U);
  EXPECT_EQ(Figure(clean, "streams"), 2U);
  for (const std::string& copy :
       {absl::StrReplaceAll(kTinyTrace, {{"\n", "\r\n"}}),
        absl::StrReplaceAll(kTinyTrace, {{",", ";"}, {"\n", "\n;;;;;\n"}}),
        absl::StrReplaceAll(kTinyTrace, {{",allocate,", ", \"allocate\" ,"}}),
        absl::StrReplaceAll(kTinyTrace, {{"\n8,", "\n# A note\n#N/A,"}}),
        absl::StrCat("```csv\n", kTinyTrace, "```\n"),
        absl::StrCat("\xEF\xBB\xBFMy run\n\n", kTinyTrace)}) {
    EXPECT_EQ(ReplayText(copy).out, clean.out) << copy;
  }
}

TEST(ReplayTest, TheRequestThatEndedTheRunIsPlayed) {
  for (const std::string& path :
       {Pickled("died",
                "{'segments': [segment(0, (200, 'a'))], 'device_traces': [["
                " event('alloc', 0, 200), event('oom', 30, 80)]]}"),
        Trace(
            "allocate,1,209715200\nallocate failure,0,83886080\nfree,1,0\n")}) {
    const ShellResult result = Shell("headroom replay --limit 230MiB " + path);
    EXPECT_EQ(result.exit_code, 1);
    EXPECT_THAT(result.out,
                StartsWith("The whole trace needs at least 280.00 MiB"));
    const Json json = JsonOf("headroom replay " + path);
    EXPECT_EQ(json["ends_in_failure"], true);
    EXPECT_EQ(json["peak_live_bytes"], 280 * kMiB);
  }
}

TEST(ReplayTest, AFailureThatTheProgramHandledIsOnlyNoted) {
  const Json json = JsonOf("headroom replay --limit 16MiB " +
                           WriteScratch("handled", kTinyTrace));
  EXPECT_EQ(json["completed"], true);
  EXPECT_EQ(json["ends_in_failure"], false);
  EXPECT_EQ(json["handled_failures"], 1);
}

TEST(ReplayTest, BlocksFromBeforeTheRecordingCount) {
  for (const std::string& path :
       {Pickled("mid-run",
                "{'segments': [segment(0, (300, 'weights'), (100, 'a'))],"
                " 'device_traces': [[event('alloc', 300, 100)]]}"),
        Trace("allocate,2,104857600\nfree,1,314572800\nfree,1,314572800\n")}) {
    const Json json = JsonOf("headroom replay --limit 240MiB " + path);
    EXPECT_EQ(json["completed"], false);
    EXPECT_EQ(json["peak_live_bytes"], 400 * kMiB);
    EXPECT_EQ(json["live_before_trace_bytes"], 300 * kMiB);
  }
}

TEST(ReplayTest, PyTorchsIdleCacheIsNoSaving) {
  const std::string replay =
      "headroom replay " +
      Pickled(
          "stale",
          "{'segments': [segment(0, (40, 'a'))], 'device_traces': [["
          " event('segment_free', 100, 9000), event('segment_alloc', 0, 40),"
          " event('alloc', 0, 40)]]}");
  EXPECT_THAT(Shell(replay).out,
              HasSubstr("PyTorch needs 40.00 MiB, or 40.00 MiB with"));
  EXPECT_EQ(JsonOf(replay)["pytorch_reserved_bytes"], 9000 * kMiB);
}

TEST(ReplayTest, ASnapshotWithNoHistoryIsRefused) {
  const std::string path =
      Pickled("still", "{'segments': [segment(0, (2, 'a'))]}");
  for (const char* command : {"headroom replay ", "headroom compare "}) {
    const ShellResult result = Shell(command + path);
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr("_record_memory_history()"));
  }
}

TEST(ReplayTest, ATraceFarOverTheLimitIsNotBlamedOnItsGaps) {
  std::string events;
  for (int i = 1; i <= 20; ++i)
    absl::StrAppend(&events, "allocate,", i, ",3145728\n");
  for (int i = 2; i <= 20; i += 2) absl::StrAppend(&events, "free,", i, ",0\n");
  absl::StrAppend(&events, "allocate,a,33554432\nallocate,b,67108864\n");
  const std::string replay = "headroom replay --limit 64MiB " + Trace(events);
  EXPECT_THAT(Shell(replay).out, StartsWith("The whole trace needs 1"));
  const Json failure = JsonOf(replay)["failure"];
  EXPECT_EQ(failure["cause"], "exhausted");
  EXPECT_EQ(failure["shortfall_bytes"], 62 * kMiB);
}

TEST(ReplayTest, AMalformedLineIsNamed) {
  const auto expect = [](const std::string& line, const char* complaint) {
    const ShellResult result = ReplayText(kTinyTrace + line + "\n");
    EXPECT_EQ(result.exit_code, 2) << line;
    EXPECT_THAT(result.err, HasSubstr("line 7"));
    EXPECT_THAT(result.err, HasSubstr(complaint));
  };
  expect("7,0,allocate,0x300,-5,0", "\"-5\"");
  expect("7,0,allocate,0x300,18446744073709551616,0", "size");
  expect("7,0,allocate,pointer,5,0", "hexadecimal");
  expect("7,0,realloc,0x300,5,0", "\"realloc\"");
  expect("7,0,allocate,0x100,5,0", "allocated again");
  expect("7,0,allocate,0x3", "fields");
  expect(std::string(5000, 'x'), "4096 bytes");
}

TEST(ReplayTest, AGzipFileThatWasCutIsReadAsFarAsItGoes) {
  const Json json =
      JsonOf(absl::StrCat("head -c 9000 ", kSample, " | headroom replay -"));
  EXPECT_GT(json["events"], 1000);
  EXPECT_THAT(json["notes"].dump(), HasSubstr("cut short"));
}

TEST(ReplayTest, BadFilesAndFlagsExitWithTwo) {
  const auto expect = [](const std::string& command, const char* complaint) {
    const ShellResult result = Shell(command);
    EXPECT_EQ(result.exit_code, 2) << command;
    EXPECT_THAT(result.err, HasSubstr(complaint));
  };
  expect("headroom replay /no/such/file", "No such file");
  expect("headroom replay /dev/null", "is empty");
  expect("echo hello | headroom replay -", "not an RMM trace");
  expect(absl::StrCat("headroom replay --limit lots ", kSample), "not a size");
}

}  // namespace
}  // namespace headroom
