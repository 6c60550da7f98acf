#include <gtest/gtest.h>

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include "allocator/base/range.h"
#include "allocator/core/bins.h"
#include "allocator/core/chunk.h"
#include "allocator/core/heap.h"
#include "allocator/core/window.h"
#include "headroom/bytes.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

constexpr Address kBase = Address{1} << 40;

class HeapTest : public testing::Test {
 protected:
  void TearDown() override { EXPECT_OK(heap_.Check()); }

  void AddMemory(uint64_t bytes, Lane lane = Lane::kLarge) {
    heap_.MakeFree(heap_.AddRegion({kBase, bytes}, lane));
  }
  Address Allocate(uint64_t bytes) {
    const Chunk* chunk = heap_.Allocate(bytes, 0);
    return chunk != nullptr ? chunk->address : 0;
  }

  Heap heap_;
};

TEST(BinsTest, BinsRiseWithSizeAndSpanAtMostOneThirtySecond) {
  uint64_t bin_start = kQuantum;
  for (uint64_t size = kQuantum; size < 64 * kMiB; size += kQuantum) {
    const unsigned step = Bins::BinFor(size) - Bins::BinFor(size - kQuantum);
    ASSERT_LE(step, 1U) << size;
    if (step == 1) bin_start = size;
    ASSERT_LE(size - bin_start, bin_start / 32) << size;
  }
}

TEST_F(HeapTest, SplitsFromTheBottomAndRoundsToTheQuantum) {
  AddMemory(kMiB, Lane::kSmall);
  EXPECT_EQ(Allocate(1), kBase);
  EXPECT_EQ(Allocate(257), kBase + 256);
  EXPECT_EQ(Allocate(256), kBase + 768);
  EXPECT_EQ(heap_.FindLive(kBase + 256)->requested(), 257U);
}

TEST_F(HeapTest, TakesTheBestFit) {
  AddMemory(100 * kMiB);
  std::vector<Address> holes;
  for (const uint64_t mib : {8, 3, 5}) {
    holes.push_back(Allocate(mib * kMiB));
    Allocate(kMiB);
  }
  for (const Address hole : holes) ASSERT_TRUE(heap_.Free(hole));
  EXPECT_EQ(Allocate(4 * kMiB), holes[2]);
  EXPECT_EQ(Allocate(3 * kMiB), holes[1]);
}

TEST_F(HeapTest, RefusesWhatIsNotALiveBlock) {
  AddMemory(8 * kMiB);
  const Address block = Allocate(2 * kMiB);
  EXPECT_FALSE(heap_.Free(block + 256));
  EXPECT_FALSE(heap_.Free(0));
  EXPECT_TRUE(heap_.Free(block));
  EXPECT_FALSE(heap_.Free(block));
}

TEST_F(HeapTest, HoldsBlocksOfTheLargestSize) {
  AddMemory(2 * kMaxBytes);
  EXPECT_EQ(Allocate(kMaxBytes), kBase);
  EXPECT_EQ(Allocate(kMaxBytes), kBase + kMaxBytes);
}

TEST_F(HeapTest, IsWholeAgainAfterRandomUse) {
  AddMemory(4 * kGiB);
  std::mt19937_64 random(1);
  std::vector<Address> live;
  for (int step = 0; step < 50'000; ++step) {
    if (live.size() > random() % 4000) {
      std::swap(live[random() % live.size()], live.back());
      ASSERT_TRUE(heap_.Free(live.back()));
      live.pop_back();
    } else {
      const Request request = {1 + random() % kMiB, kQuantum << random() % 8};
      const Chunk* chunk = heap_.Place(request, Lane::kLarge, 4);
      ASSERT_NE(chunk, nullptr);
      ASSERT_EQ(chunk->address % request.alignment, 0U);
      live.push_back(chunk->address);
    }
    if (step % 5000 == 0) {
      ASSERT_OK(heap_.Check());
    }
  }
  for (const Address block : live) ASSERT_TRUE(heap_.Free(block));
  EXPECT_EQ(Allocate(4 * kGiB), kBase);
}

TEST_F(HeapTest, TheCheckerSeesDamage) {
  AddMemory(8 * kMiB);
  Chunk* chunk = heap_.Allocate(kMiB, 0);
  chunk->size += 256;
  EXPECT_THAT(heap_.Check(),
              FailsWith(absl::StatusCode::kInternal, "does not meet"));
  chunk->size -= 256;
}

TEST_F(HeapTest, AWindowReusesTheFreeChunksOnBothSidesOfAGap) {
  // free 6 | vacant 2 | free 6 | live 2 | vacant 84
  Chunk* low = heap_.AddRegion({kBase, 100 * kMiB}, Lane::kLarge);
  Chunk* gap = heap_.Split(low, 6 * kMiB);
  Chunk* high = heap_.Split(gap, 2 * kMiB);
  heap_.MakeVacant(heap_.Split(high, 8 * kMiB));
  heap_.MakeVacant(gap);
  heap_.MakeFree(low);
  heap_.PlaceAt(heap_.MakeFree(high), kBase + 14 * kMiB, {2 * kMiB});

  const Window tight = FindWindow(heap_, {13 * kMiB}, 2 * kMiB).value();
  EXPECT_EQ(tight.gap.address, kBase + 6 * kMiB);
  EXPECT_EQ(tight.gap.size, 2 * kMiB);
  EXPECT_FALSE(FindWindow(heap_, {85 * kMiB}, 2 * kMiB).has_value());
}

}  // namespace
}  // namespace headroom
