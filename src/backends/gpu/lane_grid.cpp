#include "backends/gpu/lane_grid.h"

namespace mf::gpu {
namespace {

// Signed bytes with no pattern that a wrong layout could share. Their sums are exact in fp32.
int32_t scattered(int row, int column, uint32_t seed) {
  const uint32_t mixed = (static_cast<uint32_t>(row * 64 + column) + seed) * 2654435761U;
  return static_cast<int32_t>((mixed ^ mixed >> 15) * 2246822519U) >> 24;
}

int32_t left_at(int row, int depth) { return scattered(row, depth, 1); }
int32_t right_at(int depth, int column) { return scattered(depth, column, 5000); }

std::vector<int32_t> lanes_factors(const LaneGrid& grid) {
  std::vector<int32_t> factors;
  const int share = grid.lane_depth();
  for (int lane = 0; lane < grid.lanes; ++lane) {
    const int down = lane / grid.across;
    const int first = lane % grid.across * share;
    for (int i = 0; i < grid.lane_rows() * share; ++i)
      factors.push_back(left_at(i / share * grid.down() + down, first + i % share));
    for (int i = 0; i < grid.lane_inputs() * share; ++i)
      factors.push_back(right_at(first + i % share, down * grid.lane_inputs() + i / share));
  }
  return factors;
}

// Four to a word.
std::vector<int32_t> whole_factors(const LaneGrid& grid) {
  const int count = (grid.rows + LaneGrid::kColumns) * grid.depth;
  std::vector<int32_t> words(count / 4);
  for (int i = 0; i < count; ++i) {
    const int line = i / grid.depth;
    const int32_t byte =
        line < grid.rows ? left_at(line, i % grid.depth) : right_at(i % grid.depth, line - grid.rows);
    words[i / 4] |= (byte & 0xFF) << (i % 4 * 8);
  }
  return words;
}

}  // namespace

int LaneGrid::register_order(int row, int at_depth) const {
  const int part = (lane_depth() + 1) / 2;
  return (at_depth / part * lane_rows() + row) * part + at_depth % part;
}

MatrixProbe make_probe(const LaneGrid& grid) {
  MatrixProbe probe{.factors = grid.has_bytes ? whole_factors(grid) : lanes_factors(grid)};
  for (int lane = 0; lane < grid.lanes; ++lane) {
    for (int i = 0; i < grid.lane_rows() * grid.lane_columns(); ++i) {
      const int row = i / grid.lane_columns() * grid.down() + lane / grid.across;
      const int column = lane % grid.across * grid.lane_columns() + i % grid.lane_columns();
      int32_t sum = 1;
      for (int depth = 0; depth < grid.depth; ++depth) sum += left_at(row, depth) * right_at(depth, column);
      probe.sums.push_back(sum);
    }
  }
  return probe;
}

}  // namespace mf::gpu
