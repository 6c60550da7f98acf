// Slices, tiles and buckets.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "absl/status/status.h"
#include "headroom/bytes.h"
#include "headroom/ragged.h"
#include "headroom/slices.h"
#include "headroom/tiles.h"
#include "tests/support/status.h"

namespace headroom {
namespace {

using ::absl::StatusCode;
using ::testing::Each;
using ::testing::ElementsAre;

constexpr int64_t k2To31 = int64_t{1} << 31;

class PlannerTest : public testing::Test {
 protected:
  int64_t Between(int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }

  Axis RandomAxis() {
    while (true) {
      const Axis axis = {Between(1, 24), Between(1, 5), Between(1, 4),
                         Between(1, 3),  Between(0, 7), Between(0, 7)};
      if (axis.Validate().ok()) return axis;
    }
  }

 private:
  std::mt19937 random_{5};  // NOLINT(*-random-generator-seed)
};

TEST_F(PlannerTest, SlicesStartOnEitherSideOfBothIndexLimits) {
  const auto slices = [](int64_t elements, int64_t bytes_each) {
    return Must(PlanSlices({.rows = elements, .bytes_per_element = bytes_each}))
        .size();
  };
  EXPECT_EQ(slices(0, 1), 0);
  EXPECT_EQ(slices(k2To31 - 1, 1), 1);
  EXPECT_EQ(slices(k2To31, 1), 2);
  EXPECT_EQ(slices(k2To31 / 2 - 1, 4), 1);
  EXPECT_EQ(slices(k2To31 / 2, 4), 2);
}

TEST_F(PlannerTest, SlicesCoverTheRowsWithinTheLimits) {
  for (int round = 0; round < 300; ++round) {
    const SliceRequest request = {Between(1, 1 << 22), Between(1, 1 << 16),
                                  Between(1, 8), Between(1, 64)};
    int64_t next = 0;
    for (const Interval slice : Must(PlanSlices(request))) {
      const int64_t elements = slice.size * request.elements_per_row;
      ASSERT_EQ(slice.begin, next);
      ASSERT_EQ(slice.begin % request.multiple_of, 0);
      ASSERT_LT(elements, k2To31);
      ASSERT_LT(elements * request.bytes_per_element, 2 * k2To31);
      next = slice.end();
    }
    ASSERT_EQ(next, request.rows);
  }
}

TEST_F(PlannerTest, SlicesAreAsFewAsBruteForceFinds) {
  EXPECT_EQ(Must(PlanSlices({128, 1, 1, 7, 12})).size(), 18);
  constexpr size_t kImpossible = 1000;
  for (int round = 0; round < 3000; ++round) {
    const int64_t rows = Between(1, 150);
    const int64_t multiple = Between(1, 12);
    const int64_t most = Between(1, 40);
    // For the rows from each one on.
    std::vector<size_t> fewest(rows + 1, kImpossible);
    fewest[rows] = 0;
    for (int64_t at = (rows - 1) / multiple * multiple; at >= 0;
         at -= multiple) {
      for (int64_t end = at + 1; end <= std::min(rows, at + most); ++end) {
        fewest[at] = std::min(fewest[at], 1 + fewest[end]);
      }
    }
    const auto slices = PlanSlices({rows, 1, 1, multiple, most});
    ASSERT_EQ(slices.ok() ? slices->size() : kImpossible, fewest[0]) << round;
    if (!slices.ok()) continue;
    ASSERT_EQ(slices->back().end(), rows);
    for (const Interval slice : *slices) ASSERT_LE(slice.size, most);
  }
}

TEST_F(PlannerTest, RefusesSlicesThatCannotBe) {
  EXPECT_THAT(PlanSlices({.rows = 2, .elements_per_row = k2To31}),
              FailsWith(StatusCode::kOutOfRange, "2147483648 elements"));
  EXPECT_THAT(PlanSlices({.rows = int64_t{1} << 62}),
              FailsWith(StatusCode::kOutOfRange, "slices"));
  EXPECT_THAT(PlanSlices({.rows = 1, .bytes_per_element = 0}),
              FailsWith(StatusCode::kInvalidArgument, "positive"));
}

// What each tap of a window reads: an index of the image, or -1 for padding.
std::vector<int64_t> Reads(const Axis& axis, int64_t output, int64_t origin) {
  std::vector<int64_t> reads;
  for (int64_t tap = 0; tap < axis.window; ++tap) {
    const int64_t at =
        output * axis.stride + tap * axis.dilation - axis.pad_before;
    reads.push_back(at >= 0 && at < axis.input ? origin + at : -1);
  }
  return reads;
}

void ExpectSameReads(const Axis& whole, const TileSide& side) {
  ASSERT_OK(side.axis.Validate());
  ASSERT_EQ(side.axis.output(), side.output.size);
  ASSERT_EQ(side.axis.input, side.input.size);
  for (int64_t i = 0; i < side.output.size; ++i) {
    ASSERT_EQ(Reads(side.axis, i, side.input.begin),
              Reads(whole, side.output.begin + i, 0));
  }
}

TEST_F(PlannerTest, TilesCoverTheOutputOnceAndReadWhatTheWholeWould) {
  for (int round = 0; round < 200; ++round) {
    const TileRequest request = {RandomAxis(), RandomAxis(), 3, 20,
                                 static_cast<uint64_t>(Between(530, 3000))};
    const int64_t width = request.columns.output();
    std::vector<int> covered(request.rows.output() * width);
    for (const auto& [rows, columns] : Must(PlanTiles(request))) {
      ExpectSameReads(request.rows, rows);
      ExpectSameReads(request.columns, columns);
      ASSERT_LE(3 * rows.input.size * columns.input.size +
                    20 * rows.output.size * columns.output.size,
                request.budget_bytes);
      for (int64_t y = rows.output.begin; y < rows.output.end(); ++y) {
        for (int64_t x = columns.output.begin; x < columns.output.end(); ++x) {
          ++covered.at(y * width + x);
        }
      }
    }
    ASSERT_THAT(covered, Each(1));
  }
}

uint64_t BytesOf(const TileRequest& request, const Tile& tile) {
  const auto& [rows, columns] = tile;
  return request.bytes_per_input_pixel * rows.input.size * columns.input.size +
         request.bytes_per_output_pixel * rows.output.size *
             columns.output.size;
}

// Every way to cut an axis into runs of one size.
std::vector<std::vector<TileSide>> AllCuts(const Axis& axis) {
  std::vector<std::vector<TileSide>> cuts(axis.output());
  for (int64_t size = 1; size <= axis.output(); ++size) {
    for (int64_t at = 0; at < axis.output(); at += size) {
      cuts[size - 1].push_back(
          SideFor(axis, {at, std::min(size, axis.output() - at)}));
    }
  }
  return cuts;
}

// 0 if no grid fits.
size_t FewestTiles(const TileRequest& request) {
  size_t fewest = 0;
  const auto all_across = AllCuts(request.columns);
  for (const auto& down : AllCuts(request.rows)) {
    for (const auto& across : all_across) {
      bool fits = true;
      for (const TileSide& rows : down) {
        for (const TileSide& columns : across) {
          fits &= BytesOf(request, {rows, columns}) <= request.budget_bytes;
        }
      }
      const size_t tiles = down.size() * across.size();
      if (fits && (fewest == 0 || tiles < fewest)) fewest = tiles;
    }
  }
  return fewest;
}

TEST_F(PlannerTest, TilesAreAsFewAsBruteForceFinds) {
  for (int round = 0; round < 3000; ++round) {
    const TileRequest request = {
        RandomAxis(), RandomAxis(), static_cast<uint64_t>(Between(0, 8)),
        static_cast<uint64_t>(Between(0, 8)),
        static_cast<uint64_t>(Between(1, 1 << Between(4, 11)))};
    const auto tiles = PlanTiles(request).value_or(std::vector<Tile>());
    ASSERT_EQ(tiles.size(), FewestTiles(request)) << "round " << round;
    for (const Tile& tile : tiles) {
      ASSERT_LE(BytesOf(request, tile), request.budget_bytes);
    }
  }
}

TEST_F(PlannerTest, PrefersFewTilesAndThenSquareOnes) {
  const Axis axis = {
      .input = 1000, .window = 3, .pad_before = 1, .pad_after = 1};
  EXPECT_EQ(Must(PlanTiles({axis, axis, 1, 1})).size(), 1);
  const std::vector<Tile> tiles = Must(PlanTiles({axis, axis, 0, 1, 10'000}));
  EXPECT_EQ(tiles.size(), 100);
  EXPECT_EQ(tiles[0].rows.output.size, 100);
}

TEST_F(PlannerTest, RefusesTilesThatCannotBe) {
  const Axis huge = {.input = k2To31 - 1};
  EXPECT_THAT(PlanTiles({huge, huge, kGiB, kGiB, kMiB}),
              FailsWith(StatusCode::kResourceExhausted, "one pixel"));
  EXPECT_THAT(PlanTiles({huge, huge, 1, 1, kMiB}),
              FailsWith(StatusCode::kOutOfRange, "tiles"));
  EXPECT_THAT(PlanTiles({huge, {.input = 4, .window = 3, .dilation = 2}}),
              FailsWith(StatusCode::kInvalidArgument, "window is larger"));
  EXPECT_THAT(PlanTiles({huge, {.input = 4, .stride = 0}}),
              FailsWith(StatusCode::kInvalidArgument, "stride 0"));
}

TEST_F(PlannerTest, StrictBatchingNamesTheItemAndBothShapes) {
  const Shape wide = {585, 1024, 3};
  EXPECT_EQ(Must(CommonShape({wide, wide})), wide);
  EXPECT_THAT(CommonShape({wide, wide, {600, 799, 3}}),
              FailsWith(StatusCode::kInvalidArgument,
                        "item 2 has shape [600,799,3], but item 0 has shape "
                        "[585,1024,3]"));
}

TEST_F(PlannerTest, BucketsHoldEachItemOnceWithinBudgetAndPadding) {
  std::vector<Shape> items(2000);
  for (Shape& item : items) item = {Between(100, 600), Between(100, 600), 3};
  const BucketOptions options = {4, 64 * kMiB, 0.2};
  const std::vector<Bucket> buckets = Must(PlanBuckets(items, options));
  EXPECT_LT(buckets.size(), items.size() / 12);
  std::vector<int> placed(items.size());
  for (const Bucket& bucket : buckets) {
    double own_bytes = 0;
    for (const size_t item : bucket.items) {
      ++placed[item];
      ASSERT_LE(items[item][0], bucket.shape[0]);
      ASSERT_LE(items[item][1], bucket.shape[1]);
      own_bytes += items[item][0] * items[item][1] * 12;
    }
    EXPECT_EQ(bucket.bytes,
              bucket.items.size() * bucket.shape[0] * bucket.shape[1] * 12);
    EXPECT_LE(bucket.bytes, options.budget_bytes);
    EXPECT_GE(own_bytes + 1, 0.8 * bucket.bytes);
  }
  EXPECT_THAT(placed, Each(1));
}

TEST_F(PlannerTest, PaddingRunsFromNoneToAll) {
  const std::vector<Shape> items = {{2, 9}, {5, 1}, {2, 9}};
  const auto exact = Must(PlanBuckets(items, {.max_padding = 0}));
  ASSERT_EQ(exact.size(), 2);
  EXPECT_THAT(exact[1].items, ElementsAre(0, 2));
  const auto padded = Must(PlanBuckets(items, {.max_padding = 1}));
  ASSERT_EQ(padded.size(), 1);
  EXPECT_THAT(padded[0].shape, ElementsAre(5, 9));
}

TEST_F(PlannerTest, RefusesBucketsThatCannotBe) {
  EXPECT_THAT(PlanBuckets({{2}, {90}}, {.budget_bytes = 50}),
              FailsWith(StatusCode::kResourceExhausted, "item 1"));
  EXPECT_THAT(PlanBuckets({{k2To31, k2To31, k2To31}}),
              FailsWith(StatusCode::kResourceExhausted, "item 0"));
  EXPECT_THAT(PlanBuckets({{2}, {2, 2}}),
              FailsWith(StatusCode::kInvalidArgument, "rank"));
  EXPECT_THAT(PlanBuckets({{-2}}),
              FailsWith(StatusCode::kInvalidArgument, "negative"));
}

}  // namespace
}  // namespace headroom
