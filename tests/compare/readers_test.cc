// What each format puts into a Recording, and `headroom convert`.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "headroom/bytes.h"
#include "tests/compare/recordings.h"
#include "tests/explain/inputs.h"
#include "tests/support/shell.h"
#include "tests/support/status.h"
#include "tools/model/history.h"
#include "tools/model/read_recording.h"
#include "tools/model/recording.h"

namespace headroom {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr char kProfile[] =
    HEADROOM_SOURCE_DIR "/tests/explain/fuzz/profile.json";

absl::StatusOr<Recording> ReadText(const std::string& text) {
  return ReadRecording(WriteScratch("input", text));
}

auto IsRefusedWith(const char* words) {
  return FailsWith(absl::StatusCode::kInvalidArgument, words);
}

// Each as "OWNER BYTES".
std::vector<std::string> BlocksOf(const Recording& recording) {
  std::vector<std::string> blocks;
  blocks.reserve(recording.blocks.size());
  for (const Recording::Block& block : recording.blocks) {
    blocks.push_back(
        absl::StrCat(recording.owners[block.owner].name, " ", block.requested));
  }
  return blocks;
}

std::vector<std::string> StackOf(const Recording& recording, int block) {
  std::vector<std::string> functions;
  for (const uint32_t frame :
       recording.owners[recording.blocks.at(block).owner].stack) {
    functions.push_back(recording.frames[frame].function);
  }
  return functions;
}

TEST(CsvTest, OwnersAndTimesAreRead) {
  const Recording recording = Must(ReadText(
      "Thread,Time,Action,Pointer,Size,Stream,Owner\n"
      "1,23:59:59.500000,allocate,0x1,8,0x0,\"f<a, \"\"b\"\">() < main\"\n"
      "1,00:00:01.000000,allocate,0x2,9,0x0,\n"));
  EXPECT_THAT(BlocksOf(recording), ElementsAre("f<a, \"b\">() < main 8", " 9"));
  EXPECT_THAT(StackOf(recording, 0), ElementsAre("f<a, \"b\">()", "main"));
  EXPECT_EQ(recording.events[1].time_us - recording.events[0].time_us,
            1'500'000);
}

TEST(CsvTest, ALastLineThatWasCutIsLeftOutWithANote) {
  const std::string whole =
      "Thread,Time,Action,Pointer,Size,Stream\n1,0,allocate,0x1,8,0x0\n";
  for (const char* cut :
       {"1", "1,0,alloc", "1,0,allocate,0x2,90", "1,0,allocate,0x2,900,0x"}) {
    const Recording recording = Must(ReadText(whole + cut));
    EXPECT_EQ(recording.blocks.size(), 1) << cut;
    EXPECT_THAT(recording.notes,
                ElementsAre(HasSubstr("last line, 3, is cut")));
  }
  EXPECT_EQ(Must(ReadText(whole + "1,0,allocate,0x2,900,0x0")).blocks.size(),
            2);
  EXPECT_THAT(ReadText(whole + "1,0,allocate,0x2,9e2,0x0"),
              IsRefusedWith("line 3: size"));
}

TEST(MinimallocTest, ABufferEndsBeforeTheNextBegins) {
  const Recording recording =
      Must(ReadText("id,lower,upper,size\nb1,3,9,5\nb2,0,3,7\nb3,2,4,1\n"));
  EXPECT_THAT(BlocksOf(recording), ElementsAre(" 7", " 1", " 5"));
  EXPECT_EQ(PeakOf(recording).requested, 8);
  EXPECT_THAT(ReadText("id,lower,upper,size\nb1,3,2,5\n"),
              IsRefusedWith("line 2: upper \"2\" is below"));
  EXPECT_THAT(ReadText("id,lower,upper,size\nb1,0,2,5\nTotal,0,2,5\n"),
              IsRefusedWith("row of sums"));
}

TEST(TorchSnapshotTest, KeepsStacksAnnotationsAndCategories) {
  const Recording recording = Must(ReadRecording(Pickled(
      "rich",
      "{'segments': [], 'device_traces': [["
      " {**event('alloc', 0, 1), 'time_us': 10, 'category': 'gradient'},"
      " {**event('alloc', 1, 1), 'time_us': 20, 'frames': [{'name': 'f',"
      "  'filename': '/x/site-packages/einops/a.py'}, *stack('user')]}]],"
      " 'external_annotations': [{'name': 'a', 'stage': 'START', 'time_us': "
      "15},"
      " {'name': 'a', 'stage': 'END', 'time_us': 25}]}")));
  EXPECT_THAT(BlocksOf(recording), ElementsAre("model.py:12 step 1048576",
                                               "model.py:12 user 1048576"));
  EXPECT_THAT(StackOf(recording, 0),
              ElementsAre("at::_ops::empty::call()", "forward", "step"));
  EXPECT_EQ(recording.categories[recording.blocks[0].category], "gradient");
  EXPECT_THAT(recording.annotations, ElementsAre(FieldsAre("a", 1, 2)));
}

TEST(TorchSnapshotTest, ThePeakIsNotBelowTheBytesInUse) {
  const Recording recording = Must(
      ReadRecording(Pickled("rounded",
                            "{'segments': [segment(0, (20, 'a'))], "
                            "'device_traces': [[event('alloc', 0, 19)]]}")));
  EXPECT_EQ(PeakOf(recording).requested, 19 * kMiB);
  EXPECT_EQ(MemoryOverTime(recording).peak().live, 20 * kMiB);
}

TEST(TorchSnapshotTest, ABlockLiesAcrossPagesThatWereUnmappedLater) {
  const Recording recording =
      Must(ReadRecording(Pickled("unmapped",
                                 "{'segments': [{**segment(0, (30, 'a'), (10, "
                                 "None)), 'is_expandable': True}],"
                                 " 'device_traces': [[event('alloc', 30, 70), "
                                 "event('free_completed', 30, 70),"
                                 " event('segment_unmap', 40, 60)]]}")));
  EXPECT_THAT(LayoutAt(recording, 1).OwnersBySize().at(0),
              FieldsAre(_, 70 * kMiB, 1));
}

TEST(TorchSnapshotTest, TheDeviceWithTheHigherPeakIsTaken) {
  EXPECT_EQ(
      Must(ReadRecording(Pickled(
               "two",
               "{'segments': [segment(0, (30, 'a'))], 'device_traces': [[], ["
               " event('alloc', 0, 70), event('free_completed', 0, 70)]]}")))
          .device,
      1);
}

TEST(JsonSnapshotTest, GivesWhatThePickleGives) {
  const std::string pickle = Pickled("snapshot", "fragmented()");
  const std::string as_json =
      "python3 -c 'import json, pickle, sys;"
      " json.dump(pickle.load(sys.stdin.buffer), sys.stdout, indent=1)' <" +
      pickle + " | ";
  for (const std::string command : {"headroom explain ", "headroom compare "}) {
    EXPECT_EQ(JsonOf(as_json + command + "-"), JsonOf(command + pickle));
  }
}

TEST(JsonSnapshotTest, WholeNumbersMayHaveAPoint) {
  EXPECT_EQ(
      PeakOf(
          Must(ReadText(
              R"({"segments": [], "device_traces": [[{"action": "alloc", "addr": 1, "size": 512.0}]]})")))
          .requested,
      512);
}

TEST(JsonSnapshotTest, ADumpIsNotMistakenForOne) {
  EXPECT_FALSE(StartsRecording(DumpWith({{"traceEvents", 256}}).ToJson()));
}

TEST(JsonSnapshotTest, FaultsAreNamed) {
  EXPECT_THAT(ReadText(R"({"segments": [)"), IsRefusedWith("cut short"));
  EXPECT_THAT(ReadText(R"({"segments" []})"),
              IsRefusedWith("byte 12: Missing a colon"));
  EXPECT_THAT(ReadText(R"({"weights": 1})"), IsRefusedWith("no \"segments\""));
  EXPECT_THAT(ReadText(R"({"a":)" + std::string(kMiB, '[')),
              IsRefusedWith("100 deep"));
}

TEST(ProfilerTraceTest, ThreadsAreMergedAndSpansBecomeOwners) {
  const Recording recording = Must(ReadRecording(kProfile));
  EXPECT_THAT(BlocksOf(recording),
              ElementsAre("(live before recording began) 4096",
                          "(live before recording began) 1024",
                          "train.py:7 step 512", "MmBackward0 2048"));
  EXPECT_THAT(StackOf(recording, 2),
              ElementsAre("aten::empty", "step", "forward"));
  EXPECT_EQ(PeakOf(recording).requested, 6656);
  EXPECT_EQ(recording.device_capacity, 8192);
  EXPECT_THAT(recording.annotations, ElementsAre(FieldsAre("forward", 0, 2)));
  ASSERT_NE(recording.FinalFailure(), nullptr);
  EXPECT_EQ(recording.FinalFailure()->requested, 4096);
}

TEST(ProfilerTraceTest, IsReadAsABareListAndWhenCutShort) {
  const std::string whole = ReadFile(kProfile);
  const size_t list = whole.find('[', whole.find("traceEvents"));
  EXPECT_EQ(
      BlocksOf(Must(ReadText(whole.substr(list, whole.rfind(']') + 1 - list)))),
      BlocksOf(Must(ReadText(whole))));
  const Recording cut =
      Must(ReadText(whole.substr(0, whole.find("OutOfMemory"))));
  EXPECT_EQ(cut.blocks.size(), 4);
  EXPECT_THAT(cut.notes, ElementsAre(HasSubstr("cut short")));
}

TEST(ProfilerTraceTest, FaultsAreNamed) {
  EXPECT_THAT(ReadText(R"({"traceEvents": []})"),
              IsRefusedWith("profile_memory=True"));
  EXPECT_THAT(
      ReadText(
          R"([{"ph": "i", "name": "[memory]", "args": {"Device Type": 1}}])"),
      IsRefusedWith("event 1 lacks a number"));
  EXPECT_THAT(ReadText(R"({"traceEvents": [")" + std::string(65 * kMiB, 'x')),
              IsRefusedWith("limit of 64 MiB"));
}

TEST(ConvertTest, TheCsvHasTheSameBlocksAndNeeds) {
  const std::string csv = ScratchPath("converted.csv.gz");
  for (const std::string& path :
       {std::string(kProfile), Pickled("snapshot", "fragmented()")}) {
    ASSERT_EQ(
        Shell(absl::StrCat("headroom convert '", path, "' ", csv)).exit_code,
        0);
    EXPECT_EQ(Shell("gzip -t " + csv).exit_code, 0);
    EXPECT_EQ(BlocksOf(Must(ReadRecording(csv))),
              BlocksOf(Must(ReadRecording(path))));
    const auto needs = [](const std::string& file) {
      Json figures;
      const Json json = JsonOf("headroom compare '" + file + "'");
      for (const Json& allocator : json["allocators"])
        figures.push_back(allocator["min_limit_bytes"]);
      return Json{json["ends_in_failure"], json["peak_live_bytes"], figures};
    };
    EXPECT_EQ(needs(csv), needs(path));
  }
  EXPECT_THAT(Shell("headroom convert " + csv + " " + csv).err,
              HasSubstr("would overwrite"));
}

// These are other people's files, and so are not part of the project.
TEST(RealRecordingTest, EachGivesItsPeak) {
  const std::string folder = absl::StrCat(kOutsideFiles, "snapshots/");
  if (!std::filesystem::exists(folder)) GTEST_SKIP() << "no " << folder;
  for (const auto& [name, peak] : std::vector<std::pair<std::string, uint64_t>>{
           {"decomfl_from_start.pickle", 1'783'664'516},
           {"transformer_training_mid_run.pickle", 7'013'335'044},
           {"peak_before_the_end.pickle.gz", 13'923'997'700},
           {"profiler_trace.json.gz", 6'629'508'096},
           {"minimalloc_K.1048576.csv", 1'048'576}}) {
    EXPECT_EQ(PeakOf(Must(ReadRecording(folder + name))).requested, peak)
        << name;
  }
}

}  // namespace
}  // namespace headroom
