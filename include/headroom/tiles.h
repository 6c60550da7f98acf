// Cuts one image into tiles with halos, for a convolution or a pooling that
// does not fit whole.

#ifndef HEADROOM_TILES_H_
#define HEADROOM_TILES_H_

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/export.h"
#include "headroom/slices.h"

namespace headroom {

// A window that slides along one axis of an image.
struct HEADROOM_API Axis {
  // Each field is below 2^31, and the window fits the padded input.
  absl::Status Validate() const;

  constexpr int64_t reach() const { return (window - 1) * dilation + 1; }
  constexpr int64_t output() const {
    return (pad_before + input + pad_after - reach()) / stride + 1;
  }

  int64_t input = 0;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

// Running `axis` on the `input` part of the image gives its `output` part.
struct TileSide {
  Interval output;
  Interval input;  // With its halo. Empty if the windows see only padding.
  Axis axis;       // Padded only where the tile meets the image's border.
};

struct Tile {
  TileSide rows;
  TileSide columns;
};

struct TileRequest {
  Axis rows;
  Axis columns;
  // What a tile needs for each of its pixels, workspace included.
  uint64_t bytes_per_input_pixel = 0;
  uint64_t bytes_per_output_pixel = 0;
  uint64_t budget_bytes = std::numeric_limits<uint64_t>::max();
};

// What a non-empty part of a valid axis's output is computed from.
HEADROOM_API TileSide SideFor(const Axis& axis, Interval output);

// The grid with the fewest tiles within the budget, and of those the least
// halo, row by row. Its tiles have one size, apart from the last row and
// column. Fails with RESOURCE_EXHAUSTED if one pixel exceeds the budget.
HEADROOM_API absl::StatusOr<std::vector<Tile>> PlanTiles(
    const TileRequest& request);

}  // namespace headroom

#endif  // HEADROOM_TILES_H_
