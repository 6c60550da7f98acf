#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/str_replace.h"
#include "headroom/allocator.h"
#include "headroom/bytes.h"
#include "tests/support/shell.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

TEST(BytesTest, ReadsSizesAsPeopleWriteThem) {
  EXPECT_EQ(Must(ParseBytes("11701021287")), 11'701'021'287U);
  EXPECT_EQ(Must(ParseBytes("18446744073709551615")), UINT64_MAX);
  EXPECT_EQ(Must(ParseBytes("8GiB")), 8 * kGiB);
  EXPECT_EQ(Must(ParseBytes(" 1.5 gib ")), 1536 * kMiB);
  EXPECT_EQ(Must(ParseBytes("512M")), 512 * kMiB);
  EXPECT_EQ(Must(ParseBytes("0.1GB")), 100'000'000U);
  for (const char* bad :
       {"", "GiB", "-1", "1.5", "8 GiBs", "1,5GiB", "nan", "inf", "1e30"}) {
    EXPECT_THAT(ParseBytes(bad), FailsWith(kInvalid, "is not a size")) << bad;
  }
}

TEST(OptionsTest, ReadsEveryKey) {
  const Options options = Must(Options::Parse(
      "limit=8GiB, backend=host,device_reserve=1MiB,vmm=false,oom_wait=2s,"
      "cross_stream_waits=no,dump_on_oom=a=b.json,record=t.csv,stacks=1,"
      "leak_report=true,annotate=true,fail_nth=7,"));
  EXPECT_EQ(options.limit, 8 * kGiB);
  EXPECT_EQ(options.backend, BackendKind::kHost);
  EXPECT_EQ(options.device_reserve, kMiB);
  EXPECT_FALSE(options.vmm || options.cross_stream_waits);
  EXPECT_EQ(options.oom_wait, std::chrono::seconds(2));
  EXPECT_EQ(options.dump_on_oom, "a=b.json");
  EXPECT_EQ(options.record, "t.csv");
  EXPECT_TRUE(options.stacks && options.leak_report && options.annotate);
  EXPECT_EQ(options.fail_nth, 7U);
}

TEST(OptionsTest, NamesTheKeyOrValueAtFault) {
  EXPECT_THAT(Options::Parse("limt=1"), FailsWith(kInvalid, "\"limt\""));
  EXPECT_THAT(Options::Parse("limit"), FailsWith(kInvalid, "option limit"));
  EXPECT_THAT(Options::Parse("limit=lots"), FailsWith(kInvalid, "\"lots\""));
  EXPECT_THAT(Options::Parse("backend=tpu"), FailsWith(kInvalid, "\"tpu\""));
  EXPECT_THAT(Options::Parse("oom_wait=-1s"), FailsWith(kInvalid, "oom_wait"));
}

TEST(FailureTest, NamesEachCause) {
  const auto cause = [](OutOfMemory f) {
    f.capacity_bytes = 100;
    f.limit_bytes = f.limit_bytes != 0 ? f.limit_bytes : 100;
    f.reserved_bytes =
        f.in_use_bytes + f.cached_bytes + f.pending_bytes + f.graph_bytes;
    return Diagnose(f.Figures()).cause;
  };
  EXPECT_EQ(cause({.requested_bytes = 101}), Cause::kRequestTooLarge);
  EXPECT_EQ(
      cause(
          {.requested_bytes = 20, .device_free_bytes = 10, .in_use_bytes = 90}),
      Cause::kExhausted);
  EXPECT_EQ(cause({.requested_bytes = 20,
                   .limit_bytes = 50,
                   .device_free_bytes = 60,
                   .in_use_bytes = 40}),
            Cause::kCapped);
  EXPECT_EQ(cause({.requested_bytes = 20, .in_use_bytes = 40}),
            Cause::kHeldByOthers);
  EXPECT_EQ(
      cause({.requested_bytes = 20, .in_use_bytes = 70, .cached_bytes = 30}),
      Cause::kPartUsedPages);
  EXPECT_EQ(cause({.remaps = false,
                   .requested_bytes = 20,
                   .in_use_bytes = 70,
                   .cached_bytes = 30}),
            Cause::kFragmentation);
  EXPECT_EQ(
      cause({.requested_bytes = 20, .in_use_bytes = 70, .pending_bytes = 30}),
      Cause::kPendingWork);
  EXPECT_EQ(
      cause({.requested_bytes = 20, .in_use_bytes = 70, .graph_bytes = 30}),
      Cause::kGraphs);
}

// What version 1 of the format holds for this scene is in data/dump-v1.json.
Snapshot FailedScene() {
  const auto allocator = Must(
      Allocator::Create({.backend = BackendKind::kDry, .limit = 64 * kMiB}));
  const auto allocate = [&](const char* name, uint64_t bytes) {
    const ScopedTag tag(name);
    return allocator->AllocateRaw(bytes);
  };
  Must(allocate("weights", 16 * kMiB));
  void* scratch = Must(allocate("scratch", 8 * kMiB));
  Must(allocate("activations", 24 * kMiB));
  Must(allocate("", 1000));
  EXPECT_OK(allocator->Free(scratch));
  const absl::Status refused = allocate("gradients", 32 * kMiB).status();
  Snapshot snapshot = allocator->TakeSnapshot();
  snapshot.failure = GetOutOfMemory(refused);
  return snapshot;
}

TEST(SnapshotTest, TextLeadsWithTheCauseAndShowsOwnersBinsAndMap) {
  EXPECT_EQ(FailedScene().ToText(),
            ReadFile(HEADROOM_SOURCE_DIR "/tests/allocator/data/dump.txt"));
}

TEST(SnapshotTest, JsonKeepsEverything) {
  const Snapshot snapshot = FailedScene();
  const Snapshot copy = Must(Snapshot::FromJson(snapshot.ToJson()));
  EXPECT_EQ(copy.ToJson(), snapshot.ToJson());
  EXPECT_EQ(copy.ToText(), snapshot.ToText());
}

// Users keep dumps, so this file must open whole in every later release.
TEST(SnapshotTest, ReadsVersionOne) {
  const Snapshot snapshot = Must(Snapshot::FromJson(
      ReadFile(HEADROOM_SOURCE_DIR "/tests/allocator/data/dump-v1.json")));
  EXPECT_EQ(snapshot.failure.value().cause, Cause::kExhausted);
  EXPECT_EQ(snapshot.failure.value().tag, "gradients");
  EXPECT_EQ(snapshot.statistics.in_use_bytes, 40 * kMiB + 1024);
  EXPECT_EQ(snapshot.OwnersBySize().at(0).name, "activations");
  EXPECT_EQ(snapshot.regions.at(0).chunks.at(1).size, 8 * kMiB);
  EXPECT_EQ(snapshot.regions.at(1).chunks.at(0).requested, 1000U);
}

TEST(SnapshotTest, RefusesDamagedAndNewerDumps) {
  const std::string json = FailedScene().ToJson();
  const auto with = [&](const char* from, const char* to) {
    return Snapshot::FromJson(absl::StrReplaceAll(json, {{from, to}}));
  };
  EXPECT_THAT(with("\"version\":1", "\"version\":2"),
              FailsWith(kInvalid, "newer"));
  EXPECT_THAT(with("[\"free\",8388608", "[\"free\",256"),
              FailsWith(kInvalid, "add up"));
  EXPECT_THAT(Snapshot::FromJson(json.substr(0, json.size() / 2)),
              FailsWith(kInvalid, "not a readable"));
}

TEST(SnapshotTest, OpensWithKeysMissingOrAdded) {
  const Snapshot snapshot = Must(Snapshot::FromJson(R"({
    "format": "headroom-dump", "version": 1, "later": {"chunks": [[[1]]]},
    "statistics": {"in_use_bytes": 512, "later_bytes": 1},
    "failure": {"requested_bytes": 9, "largest_owners": [{"name": "a"}]},
    "regions": [{"later": [[1], {}], "address": "0x100",
                 "chunks": [["live", 512, 500, 0, "later", [1]]]}]})"));
  EXPECT_EQ(snapshot.statistics.in_use_bytes, 512U);
  EXPECT_EQ(snapshot.statistics.reserved_bytes, 0U);
  EXPECT_EQ(snapshot.failure.value().largest_owners.at(0).name, "a");
  ASSERT_EQ(snapshot.regions.size(), 1U);
  EXPECT_EQ(snapshot.regions[0].size, 512U);
  EXPECT_EQ(snapshot.regions[0].chunks.at(0).requested, 500U);
}

TEST(SnapshotTest, NamesStayText) {
  EXPECT_EQ(PrintableOwner("\x1b[2J\n\xc2\x9b'gr\xc3\xbcn'"),
            "\\x1b[2J\\n\\xc2\\x9b'gr\xc3\xbcn'");
  Snapshot snapshot;
  snapshot.owners.emplace_back("\xff\"");
  EXPECT_EQ(Must(Snapshot::FromJson(snapshot.ToJson())).owners.at(1),
            "\xef\xbf\xbd\"");
}

}  // namespace
}  // namespace headroom
