#include "backends/gpu/tensor/tiles.h"

#include <algorithm>

namespace mf::gpu {
namespace {

// One for each multiprocessor of an H100.
constexpr int64_t kEnoughWorkgroups = 128;
// With fewer rows, a tile is mostly empty.
constexpr int kFewRows = 8;

Tiling cover(const ProductSize& size, int rows, int columns) {
  const int64_t workgroups = size.batches * ceil_div(size.rows, rows) * ceil_div(size.columns, columns);
  return {workgroups, workgroups * rows * columns};
}

struct ThreadTile {
  static constexpr int kThreads = 128;
  int rows = 0;
  int quads = 0;
  int column_threads = 0;

  [[nodiscard]] int group_rows() const { return rows * kThreads / column_threads; }
  [[nodiscard]] int group_columns() const { return kQuad * quads * column_threads; }
};

// The largest that gives enough workgroups and is not half empty.
ThreadTile choose_thread_tile(const ProductSize& size, bool has_few_registers) {
  constexpr ThreadTile kTiles[] = {{8, 2, 8}, {4, 2, 8}, {4, 2, 4}, {2, 2, 4},
                                   {4, 1, 4}, {2, 1, 8}, {2, 1, 4}};
  for (const ThreadTile& tile : kTiles) {
    if (has_few_registers && tile.rows * tile.quads > 4) continue;
    const Tiling tiling = cover(size, tile.group_rows(), tile.group_columns());
    if (tiling.workgroups >= 2 * kEnoughWorkgroups &&
        2 * tiling.sums < 3 * size.batches * size.rows * size.columns)
      return tile;
  }
  if (size.columns <= 2 * kQuad) return {1, 1, 2};
  return size.columns <= 4 * kQuad ? ThreadTile{2, 1, 4} : ThreadTile{2, 1, 8};
}

Tiling use_sliced_product(LaunchWriter& launch, const std::string& operands, const ProductSize& size) {
  constexpr int kThreads = 256;
  const int rows = power_of_two(size.rows, 1, 4);
  const int column_threads = power_of_two(ceil_div(size.columns, kQuad), 1, 4);
  // One thread adds up a row's slices, so there should be no more than each has to sum itself.
  const int slices = power_of_two(size.depth_runs / 4, rows, 64);
  launch.use("sliced_" + operands);
  launch.describe(slices, " slices");
  launch.set(id::kRows, rows);
  launch.set(id::kColumnThreads, column_threads);
  launch.set(id::kSlices, slices);
  return cover(size, kThreads / column_threads / slices * rows, kQuad * column_threads);
}

// In matrices and subgroups.
struct MatrixTile {
  int spans = 1;
  int tiles = 1;
  int column_groups = 1;
  int slices = 1;
  int subgroups = 4;
  int stages = 1;
  bool unrolls = false;

  [[nodiscard]] int group_rows() const {
    return subgroups / slices / column_groups * spans * LaneGrid::kColumns;
  }
  [[nodiscard]] int group_columns(const LaneGrid& grid) const { return column_groups * tiles * grid.rows; }
};

// Measured on an H100, mostly with the four products of a transformer of 1,370 tokens.
MatrixTile choose_matrix_tile(const ProductSize& size, const LaneGrid& grid) {
  const int chunks = ceil_div(size.depth_runs, grid.across);
  if (grid.is_software()) return {.slices = chunks > 1 ? 2 : 1};
  const auto workgroups = [&](const MatrixTile& tile) {
    return cover(size, tile.group_rows(), tile.group_columns(grid)).workgroups;
  };
  // With several workgroups on each multiprocessor, a loop does best: its code stays in the cache.
  const int matrices = ceil_div(size.columns, grid.rows);
  MatrixTile tile{.spans = 8, .tiles = 2, .column_groups = 4};
  if (matrices % 8 == 0 && 2 * workgroups(tile) >= 3 * kEnoughWorkgroups) return tile;
  tile = {.spans = 4, .tiles = std::min(matrices, 2), .column_groups = matrices > 2 ? 2 : 1, .stages = 2};
  if (workgroups(tile) >= 2 * kEnoughWorkgroups || chunks < 4) return tile;

  // Otherwise subgroups share the depth, and unrolled code keeps more loads in flight.
  constexpr int kManyChunks = 16;
  constexpr int kMostUnrolled = 16;
  const bool is_long = chunks >= kManyChunks;
  tile = {.spans = is_long ? 4 : 2,
          .tiles = power_of_two(matrices, 1, 4),
          .slices = is_long ? 4 : 2,
          .subgroups = 8,
          .stages = 2};
  while (workgroups(tile) < kEnoughWorkgroups / 2 && tile.spans * tile.tiles > 2) {
    (tile.spans >= tile.tiles ? tile.spans : tile.tiles) /= 2;
    if (is_long && tile.spans * tile.tiles <= 4) tile.slices = tile.subgroups;
  }
  tile.unrolls = chunks <= kMostUnrolled * tile.slices;
  return tile;
}

}  // namespace

std::optional<Tiling> use_standard_product(LaunchWriter& launch, const std::string& operands,
                                           const ProductSize& size, const StandardShape& shape) {
  const int columns = power_of_two(size.columns, 16, 64);
  Extent tile{columns, columns < 64 ? 128 : 64};
  if (shape.has_few_registers())
    tile = {std::min(columns, 32), 64};
  else if (columns >= 32 && cover(size, tile.height, columns).workgroups < 2 * kEnoughWorkgroups)
    tile = {32, 64};
  const Tiling tiling = cover(size, tile.height, tile.width);
  if (size.rows <= kFewRows ||
      (4 * tiling.workgroups < kEnoughWorkgroups && size.depth_runs >= kLongDepthRuns))
    return std::nullopt;
  launch.use("standard_product_" + operands + shape.suffix());
  launch.describe(tile.height, "x", tile.width);
  launch.set_matrices(shape, tile.height, tile.width);
  return tiling;
}

Tiling use_portable_product(LaunchWriter& launch, const std::string& operands, const ProductSize& size,
                            const DeviceCaps& caps) {
  // The rows that one load by every thread stages, and the words of depth that are staged at a time.
  constexpr int kRowsALoad = 32;
  constexpr int kStagedWords = 16;
  const ThreadTile tile = choose_thread_tile(size, caps.has_few_registers);
  const Tiling tiling = cover(size, tile.group_rows(), tile.group_columns());
  if (size.rows <= kFewRows || (tiling.workgroups < kEnoughWorkgroups && size.depth_runs >= kLongDepthRuns))
    return use_sliced_product(launch, operands, size);
  launch.use("tiled_" + operands);
  launch.describe(tile.group_rows(), "x", tile.group_columns());
  launch.set(id::kRows, tile.rows);
  launch.set(id::kQuads, tile.quads);
  launch.set(id::kColumnThreads, tile.column_threads);
  launch.set(id::kInputLoads, tile.group_rows() / kRowsALoad);
  launch.set(id::kWeightLoads,
             ceil_div(kStagedWords * tile.quads * tile.column_threads, ThreadTile::kThreads));
  return tiling;
}

MatrixTiling use_matrix_product(LaunchWriter& launch, const std::string& operands, const ProductSize& size,
                                const LaneGrid& grid) {
  const MatrixTile tile = choose_matrix_tile(size, grid);
  const int turns = ceil_div(size.depth_runs, grid.across * tile.slices);
  launch.use(text("grid_", operands, "_", grid.lanes, "x", tile.subgroups));
  launch.describe(tile.group_rows(), "x", tile.group_columns(grid), "/", tile.slices);
  launch.set(id::kNumbersByRow, grid.numbers_by_row);
  launch.set(id::kSpans, tile.spans);
  launch.set(id::kTiles, tile.tiles);
  launch.set(id::kColumnGroups, tile.column_groups);
  launch.set(id::kSlices, tile.slices);
  launch.set(id::kStages, std::min(tile.stages, turns));
  launch.set(id::kKnownTurns, tile.unrolls ? turns : 0);
  launch.set(id::kHandedSums, std::max(1, (tile.slices - 1) * tile.group_rows() * tile.group_columns(grid)));
  return {cover(size, tile.group_rows(), tile.group_columns(grid)), tile.tiles, tile.slices,
          turns * tile.slices};
}

}  // namespace mf::gpu
