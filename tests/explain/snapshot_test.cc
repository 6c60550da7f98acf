// Reading PyTorch's pickles and Headroom's dumps.

#include "headroom/snapshot.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_replace.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "headroom/diagnosis.h"
#include "headroom/out_of_memory.h"
#include "headroom/tag.h"
#include "tests/explain/inputs.h"
#include "tests/support/shell.h"
#include "tests/support/status.h"
#include "tools/explain/diff.h"
#include "tools/explain/explanation.h"
#include "tools/explain/incident.h"
#include "tools/explain/load.h"
#include "tools/explain/text.h"
#include "tools/model/history.h"
#include "tools/model/read/document.h"
#include "tools/model/read/pickle.h"

namespace headroom {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;

auto IsRefusedWith(const char* words) {
  return FailsWith(absl::StatusCode::kInvalidArgument, words);
}

absl::Status ParseStatus(const std::string& pickle) try {
  ParsePickle(pickle);
  return absl::OkStatus();
} catch (const std::invalid_argument& error) {
  return absl::InvalidArgumentError(error.what());
}

Explanation ExplainFile(const std::string& path,
                        std::optional<uint64_t> device = {}) {
  return Explain(Must(LoadIncident(path, device)));
}

TEST(PickleTest, ReadsWhatPythonWritesInEveryBinaryProtocol) {
  for (int protocol = 2; protocol <= 5; ++protocol) {
    const std::string bytes = ReadFile(Pickled(
        "values",
        "{'numbers': (255, 65535, 2**31, 2**64 - 1, 2**64, -1, True, 0.5),"
        " 'long': list(range(2500)), 'text': 'x' * 300}",
        protocol));
    const Document pickle = ParsePickle(bytes);
    const auto counts = [&](const char* key) {
      std::vector<std::optional<uint64_t>> found;
      for (const Document::Id id :
           pickle.Items(pickle.Get(pickle.root(), key))) {
        found.push_back(pickle.Count(id));
      }
      return found;
    };
    EXPECT_THAT(counts("numbers"),
                ElementsAre(255, 65535, 2 * kGiB, UINT64_MAX, std::nullopt,
                            std::nullopt, 1, std::nullopt));
    const auto range = counts("long");
    ASSERT_EQ(range.size(), 2500);
    for (size_t i = 0; i < range.size(); ++i) ASSERT_EQ(range[i], i);
    EXPECT_EQ(pickle.Text(pickle.Get(pickle.root(), "text")),
              std::string(300, 'x'));
  }
}

TEST(PickleTest, RefusesToImportOrCall) {
  for (const int protocol : {2, 4}) {
    EXPECT_THAT(
        LoadIncident(Pickled("call", "{'segments': range(3)}", protocol)),
        IsRefusedWith("not plain data"));
  }
}

TEST(PickleTest, RefusesWhatIsOverALimit) {
  const auto repeated = [](const char* opcodes, int times) {
    std::string bytes = "\x80\x04]";
    while (times-- > 0) bytes += opcodes;
    return ParseStatus(bytes + ".");
  };
  EXPECT_OK(repeated("(", 100));
  EXPECT_THAT(repeated("(", 101), IsRefusedWith("limit of 100 deep"));
  EXPECT_THAT(repeated("N", 1'000'000), IsRefusedWith("limit of 1,000,000"));
  EXPECT_THAT(repeated("\x85", 2'000'000),
              IsRefusedWith("one value in three bytes"));
  EXPECT_THAT(repeated("r\xff\xff\xff\xff", 1), IsRefusedWith("memo"));
  EXPECT_THAT(LoadIncident(Pickled("bomb",
                                   "[{**segment(0), 'blocks': segment(0, (1, "
                                   "None))['blocks'] * 9999}] * 9999")),
              IsRefusedWith("repeats itself"));

  const std::string huge = WriteScratch("huge", "\x80\x04");
  std::filesystem::resize_file(huge, Document::kMaxBytes + 1);
  EXPECT_THAT(LoadIncident(huge), IsRefusedWith("over the limit of 2.00 GiB"));
}

TEST(PickleTest, SaysWhenItIsCutShortOrIsNoSnapshot) {
  const std::string bytes = ReadFile(Pickled("whole", "fragmented()"));
  for (size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_THAT(ParseStatus(bytes.substr(0, size)), IsRefusedWith("cut short"));
  }
  EXPECT_THAT(LoadIncident(Pickled("other", "{'weights': [1]}")),
              IsRefusedWith("no \"segments\""));
}

TEST(TorchSnapshotTest, IsRewoundToTheFailure) {
  const Explanation explanation = ExplainFile(Pickled("oom", "fragmented()"));
  EXPECT_EQ(explanation.diagnosis.arithmetic,
            "40.00 MiB requested with 62.00 MiB free, but the largest piece is "
            "30.00 MiB");
  EXPECT_EQ(explanation.incident.requester, "model.py:12 attention");
  EXPECT_THAT(explanation.owners,
              ElementsAre(FieldsAre("model.py:12 weights", 36 * kMiB, 1),
                          FieldsAre("model.py:12 cache", 4 * kMiB, 1)));
  ASSERT_TRUE(explanation.blockers);
  EXPECT_EQ(explanation.blockers->bytes, 4 * kMiB);
  EXPECT_THAT(MemoryOverTime(explanation.incident.story->recording).peak(),
              FieldsAre(70 * kMiB, 100 * kMiB));
  EXPECT_THAT(explanation.advice, Contains(HasSubstr("expandable_segments")));
  EXPECT_THAT(
      ExplainFile(Pickled("on", "fragmented(expandable_segments=True)")).advice,
      Not(Contains(HasSubstr("expandable_segments"))));
}

TEST(TorchSnapshotTest, PagesMappedAfterTheFailureDoNotCount) {
  const Explanation explanation = ExplainFile(Pickled(
      "mapped",
      "{'segments': [segment(0, (20, 'a'), (60, None))], 'device_traces': [["
      " event('oom', 0, 90), event('segment_map', 20, 40), "
      "event('segment_unmap', 200, 2)]]}"));
  EXPECT_EQ(explanation.incident.figures.reserved, 42 * kMiB);
  EXPECT_EQ(explanation.incident.figures.largest_free, 20 * kMiB);
  EXPECT_EQ(explanation.diagnosis.cause, Cause::kExhausted);
}

TEST(TorchSnapshotTest, TakesTheFullestDeviceUnlessTold) {
  const std::string path =
      Pickled("two", "[segment(0, (2, 'a')), segment(9, (6, 'b'), device=3)]");
  EXPECT_EQ(ExplainFile(path).incident.figures.in_use, 6 * kMiB);
  EXPECT_EQ(ExplainFile(path).diagnosis.cause, Cause::kNotOom);
  EXPECT_EQ(ExplainFile(path, 0).incident.figures.in_use, 2 * kMiB);
  EXPECT_THAT(LoadIncident(path, 1), IsRefusedWith("nothing on device 1"));
  EXPECT_THAT(LoadIncident(FixturePath("bfc"), 1),
              IsRefusedWith("only to a PyTorch"));
}

TEST(HeadroomDumpTest, JsonTextAndMessageAllExplainARealFailure) {
  const auto allocator = Must(
      Allocator::Create({.backend = BackendKind::kHost, .limit = 64 * kMiB}));
  const ScopedTag tag("weights");
  const Buffer weights = Must(allocator->Allocate(48 * kMiB));
  const absl::Status refused = allocator->Allocate(32 * kMiB).status();
  Snapshot dump = allocator->TakeSnapshot();
  dump.failure = GetOutOfMemory(refused);

  for (const std::string& saved :
       {dump.ToJson(), "```json\n" + dump.ToJson() + "```\n", dump.ToText(),
        refused.ToString()}) {
    const Explanation explanation = ExplainFile(WriteScratch("dump", saved));
    EXPECT_EQ(explanation.diagnosis.cause, Cause::kCapped);
    EXPECT_EQ(explanation.diagnosis.arithmetic,
              "32.00 MiB requested + 48.00 MiB in use exceeds the 64.00 MiB "
              "limit by 16.00 MiB");
    EXPECT_EQ(explanation.diagnosis.shortfall, 16 * kMiB);
    EXPECT_THAT(explanation.owners,
                ElementsAre(FieldsAre("weights", 48 * kMiB, 1)));
  }
}

TEST(HeadroomDumpTest, SurvivesARoundTripAndRefusesDamage) {
  const std::string json = DumpWith({{"a", 256}, {"b", 512}}).ToJson();
  EXPECT_EQ(Must(Snapshot::FromJson(json)).ToJson(), json);
  const auto with = [&](const char* chunk) {
    return Snapshot::FromJson(
        absl::StrReplaceAll(json, {{R"(["live",256,0,1])", chunk}}));
  };
  EXPECT_THAT(with(R"(["live",256,0,9])"), IsRefusedWith("unknown owner"));
  EXPECT_THAT(with(R"(["gone",256,0,1])"), IsRefusedWith("unknown state"));
  EXPECT_THAT(with(R"(["live",255,0,1])"), IsRefusedWith("do not add up"));
  EXPECT_THAT(with(R"(["live",-256,0,1])"),
              IsRefusedWith("three whole numbers"));
  EXPECT_THAT(with(R"(["live",256])"), IsRefusedWith("three whole numbers"));
  EXPECT_THAT(Snapshot::FromJson(json.substr(0, 200)),
              IsRefusedWith("cut short"));
  EXPECT_THAT(Snapshot::FromJson(std::string(kMiB, '[')),
              IsRefusedWith("32 deep"));
}

TEST(HeadroomDumpTest, NamesCannotControlTheTerminal) {
  const std::string text =
      ToText(Explain({.layout = DumpWith({{"\x1b[2J\n\xc2\x9b", 256}})}));
  EXPECT_THAT(text, HasSubstr(R"(\x1b[2J\n\xc2\x9b)"));
}

TEST(BlockersTest, TheCheapestWayToTheWantedPieceIsFound) {
  const Snapshot layout =
      DumpWith({{"a", 1000}, {"b", 10}, {"c", 20}, {"d", 500}});
  EXPECT_FALSE(FindBlockers(layout, 1000));
  const Blockers blockers = FindBlockers(layout, 1060).value();
  EXPECT_EQ(blockers.bytes, 30);
  EXPECT_EQ(blockers.opens, 1060);
  // No region is that large.
  EXPECT_FALSE(FindBlockers(layout, 9000));
}

TEST(DiffTest, ShowsWhatGrewAndShrankByOwner) {
  const Incident before = {
      .layout = DumpWith({{"same", kMiB}, {"leak", kMiB}, {"gone", 2 * kMiB}})};
  const Incident after = {
      .layout =
          DumpWith({{"new", 4 * kMiB}, {"same", kMiB}, {"leak", 9 * kMiB}})};
  EXPECT_EQ(ToText(Must(Diff(before, after))),
            R"(In use went from 4.00 MiB to 14.00 MiB (+10.00 MiB, +0 blocks).

Grew             blocks         now  owner
     +8.00 MiB       +0    9.00 MiB  leak
     +4.00 MiB       +1    4.00 MiB  new

Shrank           blocks         now  owner
     -2.00 MiB       -1         0 B  gone
)");
  EXPECT_THAT(Diff(before, {}), IsRefusedWith("second file does not list"));
}

TEST(TimelineTest, KeepsEverySpikeOfALongTrace) {
  Timeline timeline;
  for (uint64_t i = 0; i < 100'000; ++i)
    timeline.Add({.live = i == 54'321 ? 9U : 1U});
  EXPECT_LT(timeline.points().size(), 10'000);
  EXPECT_EQ(timeline.points()[54'321 / timeline.stride()].live, 9);
}

}  // namespace
}  // namespace headroom
