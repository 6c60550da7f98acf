#include "headroom/tiles.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/numeric/int128.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "allocator/recovery/sizes.h"
#include "headroom/bytes.h"
#include "headroom/slices.h"
#include "headroom/status_macros.h"

namespace headroom {
namespace {

// Pixels along one side of a tile.
struct Extent {
  int64_t input = 0;
  int64_t output = 0;
};

// The most that a run of `outputs` can read, wherever it lies.
Extent InteriorRun(const Axis& axis, int64_t outputs) {
  return {std::min(axis.input, (outputs - 1) * axis.stride + axis.reach()),
          outputs};
}

// The largest of the full runs, and the last run, when an axis is cut into runs
// of `size`. Runs read more until they are clear of the leading padding, and
// never more after that.
std::array<Extent, 2> LargestRuns(const Axis& axis, int64_t size) {
  const auto run = [&](int64_t index) {
    const int64_t begin = index * size;
    const int64_t outputs = std::min(size, axis.output() - begin);
    return Extent{SideFor(axis, {begin, outputs}).input.size, outputs};
  };
  const int64_t clear = std::min(CeilDiv(axis.pad_before, size * axis.stride),
                                 axis.output() / size - 1);
  const int64_t input =
      std::max(run(clear).input, run(std::max<int64_t>(clear - 1, 0)).input);
  return {Extent{input, size}, run(CeilDiv(axis.output(), size) - 1)};
}

// Padding takes no memory, so a first run can be this much longer than an
// interior one that reads as much. The bound keeps absurd padding quick.
int64_t Slack(const Axis& axis) {
  return std::min<int64_t>(CeilDiv(axis.pad_before, axis.stride), 256);
}

bool Fits(const TileRequest& request, Extent down, Extent across) {
  const absl::uint128 inputs = absl::uint128(down.input) * across.input;
  const absl::uint128 outputs = absl::uint128(down.output) * across.output;
  // Clamping keeps the product within 128 bits, and still over any budget.
  const absl::uint128 most = std::numeric_limits<uint64_t>::max();
  return inputs * request.bytes_per_input_pixel +
             std::min(std::min(outputs, most) * request.bytes_per_output_pixel,
                      most + 1) <=
         request.budget_bytes;
}

// The width that gives the fewest tiles across, or 0 if none fits.
int64_t BestWidth(const TileRequest& request, int64_t height) {
  const Axis& axis = request.columns;
  const std::array<Extent, 2> down = LargestRuns(request.rows, height);
  const auto fits = [&](Extent across) {
    return Fits(request, down[0], across) && Fits(request, down[1], across);
  };
  int64_t anywhere = 0;  // The widest tile that fits wherever it lies.
  for (int64_t limit = axis.output(); anywhere < limit;) {
    const int64_t width = limit - (limit - anywhere) / 2;
    if (fits(InteriorRun(axis, width))) {
      anywhere = width;
    } else {
      limit = width - 1;
    }
  }
  int64_t best = anywhere == 0 ? 0 : EvenPart(axis.output(), anywhere, 1);
  const int64_t widest = std::min(axis.output(), anywhere + Slack(axis));
  for (int64_t width = anywhere + 1; width <= widest; ++width) {
    const bool fewer = best == 0 || CeilDiv(axis.output(), width) <
                                        CeilDiv(axis.output(), best);
    if (fewer && std::ranges::all_of(LargestRuns(axis, width), fits)) {
      best = width;
    }
  }
  return best;
}

struct Grid {
  int64_t tile_height = 0;
  int64_t tile_width = 0;
  // Tiles, then input pixels read.
  std::pair<double, double> cost;
};

std::optional<Grid> BestGrid(const TileRequest& request) {
  const int64_t rows = request.rows.output();
  std::optional<Grid> best;
  // Visits each number of tiles down, from the fewest up.
  for (int64_t tallest = rows; tallest > 0;) {
    const int64_t even = EvenPart(rows, tallest, 1);
    const double down = CeilDiv(rows, even);
    if (best && down > best->cost.first) break;
    tallest = std::min(tallest, even + Slack(request.rows));
    for (int64_t height = even; height <= tallest; ++height) {
      const int64_t width = BestWidth(request, height);
      if (width == 0) continue;
      const double tiles = down * CeilDiv(request.columns.output(), width);
      const std::pair cost(tiles,
                           tiles * InteriorRun(request.rows, height).input *
                               InteriorRun(request.columns, width).input);
      if (!best || cost < best->cost) best = {height, width, cost};
    }
    tallest = even - 1;
  }
  return best;
}

}  // namespace

absl::Status Axis::Validate() const {
  const bool in_range =
      std::min({window, stride, dilation}) >= 1 &&
      std::min({input, pad_before, pad_after}) >= 0 &&
      std::max({input, window, stride, dilation, pad_before, pad_after}) <=
          std::numeric_limits<int32_t>::max();
  if (in_range && reach() <= pad_before + input + pad_after) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(absl::StrFormat(
      "input %d, window %d, stride %d, dilation %d, padding %d and %d: %s",
      input, window, stride, dilation, pad_before, pad_after,
      in_range ? "the window is larger than the padded input"
               : "each must be below 2^31 and not negative, and window, stride "
                 "and dilation must be positive"));
}

TileSide SideFor(const Axis& axis, Interval output) {
  const int64_t first = output.begin * axis.stride - axis.pad_before;
  const int64_t span = (output.size - 1) * axis.stride + axis.reach();
  const int64_t begin = std::clamp<int64_t>(first, 0, axis.input);
  const int64_t end = std::clamp<int64_t>(first + span, 0, axis.input);
  Axis local = axis;
  local.input = end - begin;
  local.pad_before = std::clamp<int64_t>(-first, 0, span);
  local.pad_after = span - local.pad_before - local.input;
  return {output, {begin, end - begin}, local};
}

absl::StatusOr<std::vector<Tile>> PlanTiles(const TileRequest& request) {
  HEADROOM_RETURN_IF_ERROR(request.rows.Validate());
  HEADROOM_RETURN_IF_ERROR(request.columns.Validate());
  const std::optional<Grid> grid = BestGrid(request);
  if (!grid) {
    return absl::ResourceExhaustedError(
        absl::StrCat("even a tile of one pixel needs more than the budget of ",
                     FormatBytes(request.budget_bytes)));
  }
  if (grid->cost.first > kMaxPlannedParts) {
    return absl::OutOfRangeError(
        absl::StrCat("a budget of ", FormatBytes(request.budget_bytes),
                     " needs more than ", kMaxPlannedParts, " tiles"));
  }
  const std::vector<Interval> across =
      Cut(request.columns.output(), grid->tile_width);
  std::vector<Tile> tiles;
  tiles.reserve(grid->cost.first);
  for (const Interval rows : Cut(request.rows.output(), grid->tile_height)) {
    for (const Interval columns : across) {
      tiles.push_back(
          {SideFor(request.rows, rows), SideFor(request.columns, columns)});
    }
  }
  return tiles;
}

}  // namespace headroom
