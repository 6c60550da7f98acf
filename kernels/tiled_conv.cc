#include "kernels/tiled_conv.h"

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "headroom/allocator.h"
#include "headroom/attempt.h"
#include "headroom/status_macros.h"
#include "headroom/tag.h"
#include "headroom/tiles.h"
#include "kernels/conv.h"
#include "kernels/device.h"
#include "kernels/ops/images.h"
#include "kernels/shapes.h"

namespace headroom::kernels {
namespace {

struct TiledConv {
  // Cuts out the tile with its halo, convolves it, and pastes the result.
  absl::Status RunTile(int64_t image, const Tile& tile) const {
    const auto& [rows, columns] = tile;
    const ConvShape part = {1, rows.axis, columns.axis, shape.in_channels,
                            shape.out_channels};
    const ScopedTag tag("tile");
    HEADROOM_ASSIGN_OR_RETURN(const Buffer in,
                              device.Allocate(part.input().elements()));
    HEADROOM_ASSIGN_OR_RETURN(const Buffer out,
                              device.Allocate(part.output().elements()));
    HEADROOM_RETURN_IF_ERROR(device.Launch(CopyRectangle{
        .height = rows.input.size,
        .width = columns.input.size,
        .from = x,
        .from_shape = shape.input(),
        .from_corner = {image, rows.input.begin, columns.input.begin},
        .to = in.as<float>(),
        .to_shape = part.input()}));
    HEADROOM_RETURN_IF_ERROR(
        ConvForward(device, part, in.as<float>(), filter, out.as<float>()));
    return device.Launch(CopyRectangle{
        .height = rows.output.size,
        .width = columns.output.size,
        .from = out.as<float>(),
        .from_shape = part.output(),
        .to = y,
        .to_shape = shape.output(),
        .to_corner = {image, rows.output.begin, columns.output.begin}});
  }

  absl::Status Run(const std::vector<Tile>& tiles) const {
    double done = 0;
    for (int64_t image = 0; image < shape.batch; ++image) {
      for (const Tile& tile : tiles) {
        HEADROOM_RETURN_IF_ERROR(RunTile(image, tile));
        done += tile.rows.output.size * tile.columns.output.size;
        if (options.progress) options.progress(done / shape.output().pixels());
      }
    }
    return absl::OkStatus();
  }

  Device& device;
  const ConvShape& shape;
  const float* x;
  const float* filter;
  float* y;
  const TilingOptions& options;
};

}  // namespace

absl::StatusOr<std::vector<Tile>> ConvForwardInTiles(
    Device& device, const ConvShape& shape, const float* x, const float* filter,
    float* y, const TilingOptions& options) {
  HEADROOM_RETURN_IF_ERROR(Validate(shape));
  const TiledConv conv = {device, shape, x, filter, y, options};
  TileRequest request = {
      .rows = shape.rows,
      .columns = shape.columns,
      .bytes_per_input_pixel = shape.in_channels * sizeof(float),
      .bytes_per_output_pixel =
          (shape.patch() + shape.out_channels) * sizeof(float)};
  std::vector<Tile> tiles;
  // Tiles only overwrite, so starting again is safe.
  HEADROOM_RETURN_IF_ERROR(
      RunWithinBudget(device.allocator(), options.max_tile_bytes,
                      [&](uint64_t budget) -> absl::Status {
                        request.budget_bytes = budget;
                        HEADROOM_ASSIGN_OR_RETURN(tiles, PlanTiles(request));
                        return conv.Run(tiles);
                      }));
  return tiles;
}

}  // namespace headroom::kernels
