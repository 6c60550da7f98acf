// The pool's parts, each by itself.

#include "allocator/pool/parts.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "allocator/backend/backend.h"
#include "allocator/pool/fence_queue.h"
#include "headroom/bytes.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using testing::ElementsAre;

constexpr uint64_t kGranule = 2 * kMiB;

// An event finishes when the test says so.
struct ManualStreams : Streams {
  bool Finished(const Event& event) override {
    ++queries;
    return finished.contains(event);
  }

  std::set<Event> finished;
  int queries = 0;
};

RecordedEvent EventOn(StreamId stream, uint64_t serial) {
  return {std::make_shared<char>(), stream, serial};
}

TEST(FenceTest, ALaterEventOfAStreamTakesThePlaceOfAnEarlierOne) {
  Fence fence;
  for (const uint64_t serial : {2, 3, 1}) fence.Add(EventOn(7, serial));
  ASSERT_EQ(fence.events.size(), 1U);
  EXPECT_EQ(fence.events[0].serial, 3U);
  EXPECT_TRUE(fence.IsOnlyOn(7));
  fence.Add(EventOn(7, 0));
  fence.Add(EventOn(8, 4));
  EXPECT_EQ(fence.events.size(), 3U);
  EXPECT_FALSE(fence.IsOnlyOn(7));
}

TEST(FenceQueueTest, ASlowStreamCostsOneQueryAndHoldsBackNoOther) {
  struct Item {
    Fence fence;
    int name = 0;
  };
  ManualStreams streams;
  Fences fences(streams, /*cross_stream_waits=*/true);
  FenceQueue<Item> queue(fences);
  for (int name = 0; name < 100; ++name) {
    const RecordedEvent event = EventOn(name < 98 ? 1 : 2, name + 1);
    if (event.stream == 2) streams.finished.insert(event.event);
    std::list<Item> item = {{{{event}}, name}};
    queue.Push(item, item.begin());
  }
  std::vector<int> popped;
  queue.PopFinished([&](const Item& item) {
    popped.push_back(item.name);
    return true;
  });
  EXPECT_THAT(popped, ElementsAre(98, 99));
  EXPECT_EQ(streams.queries, 3);
}

TEST(GrowthPolicyTest, OnlyThePageAcrossABlocksEndIsSmall) {
  const Memory::Traits traits = {.granularity = kGranule,
                                 .most_mappings = Memory::kMostMappingsOnGpu};
  const GrowthPolicy policy(traits, 80 * kGiB);
  std::vector<uint64_t> mib;
  for (Address at = 0; at < 72 * kMiB; at += mib.back() * kMiB) {
    mib.push_back(policy.PageAt(at, 72 * kMiB, 71 * kMiB) / kMiB);
  }
  EXPECT_THAT(mib, ElementsAre(30, 30, 10, 2));
}

// Six pages, of which the third and fifth are in use, as in the example of
// docs/architecture.md.
class PartsTest : public testing::Test {
 protected:
  void SetUp() override {
    base_ = Must(pool_.pages.Reserve(6 * kGranule, arena_)).address;
    for (int page = 0; page < 6; ++page) {
      ASSERT_OK(pool_.pages.MapNewPage(Pages(page, 1)));
    }
    arena_.MakeFree(arena_.AddRegion(Pages(0, 6), Lane::kLarge).Keep().chunk);
    for (const int page : {4, 2}) {
      FreePart part = Free().front();
      part.range = Pages(page, 1);
      arena_.ClaimPart(part).value().Keep();
    }
  }

  Range Pages(int first, int count) const {
    return {base_ + first * kGranule, count * kGranule};
  }
  std::vector<FreePart> Free() {
    std::vector<FreePart> free;
    arena_.ListFree(kGranule, free);
    std::ranges::sort(free, {}, [](FreePart p) { return p.range.address; });
    return free;
  }

  Parts pool_{{}, OpenDryBackend({.limit = 6 * kGranule})};
  Arena& arena_ = pool_.arenas.legacy();
  Address base_ = 0;
};

TEST_F(PartsTest, ADroppedClaimGoesBackAndAStalePartIsRefused) {
  const FreePart part = Free().front();
  {
    const std::optional<Claim> claim = arena_.ClaimPart(part);
    EXPECT_EQ(BytesIn(Free()), 2 * kGranule);
    EXPECT_FALSE(arena_.ClaimPart(part));
  }
  EXPECT_EQ(BytesIn(Free()), 4 * kGranule);
}

TEST_F(PartsTest, APageGoesWithItsLastMapping) {
  PageTable& pages = pool_.pages;
  const Range second = Must(pages.Reserve(2 * kGranule, arena_));
  ASSERT_OK(pages.MapAgain(second.address, Pages(0, 2)));
  ASSERT_TRUE(pages.Unmap(Pages(0, 1)));
  EXPECT_EQ(pages.ledger().pages, 6U);
  ASSERT_TRUE(pages.Release(Pages(1, 1)));
  EXPECT_EQ(pages.ledger().pages, 5U);
  EXPECT_TRUE(pages.IsMapped({second.address, kGranule}));
  EXPECT_FALSE(pages.IsMapped(second));
}

TEST_F(PartsTest, AnAliasServesAgainWhileItsPagesAreFreeAndAtHome) {
  Aliases& aliases = pool_.aliases;
  const Request request = {.bytes = 3 * kGranule};
  EXPECT_FALSE(aliases.FindRun(Free(), request));
  const Aliases::Run made =
      Must(aliases.Create(aliases.ChooseParts(Free(), request)));
  ASSERT_EQ(made.parts.size(), 2U);
  EXPECT_EQ(made.parts[1].range.address, Pages(3, 1).address);
  EXPECT_EQ(aliases.FindRun(Free(), request).value().address, made.address);
  {
    const std::optional<Claim> taken = arena_.ClaimPart(made.parts[1]);
    EXPECT_FALSE(aliases.FindRun(Free(), request));
  }
  aliases.Forget(Pages(3, 1));
  EXPECT_FALSE(aliases.FindRun(Free(), request));
}

}  // namespace
}  // namespace headroom
