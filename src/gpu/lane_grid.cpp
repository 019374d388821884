#include "gpu/lane_grid.h"

namespace mf::gpu {
namespace {

// Signed bytes with no pattern that a wrong layout could share. Their sums are exact in fp32.
int32_t scattered(int row, int column, uint32_t seed) {
  const uint32_t mixed = (static_cast<uint32_t>(row * 64 + column) + seed) * 2654435761U;
  return static_cast<int32_t>((mixed ^ mixed >> 15) * 2246822519U) >> 24;
}

int32_t left_at(int row, int depth) { return scattered(row, depth, 1); }
int32_t right_at(int depth, int column) { return scattered(depth, column, 5000); }

}  // namespace

int LaneGrid::register_order(int row, int at_depth) const {
  const int part = (lane_depth() + 1) / 2;
  return (at_depth / part * lane_rows() + row) * part + at_depth % part;
}

GridProbe make_probe(const LaneGrid& grid) {
  GridProbe probe;
  const int share = grid.lane_depth();
  for (int lane = 0; lane < grid.lanes; ++lane) {
    const int down = lane / grid.across;
    const int across = lane % grid.across;
    for (int i = 0; i < grid.lane_rows() * share; ++i)
      probe.factors.push_back(left_at(down * grid.lane_rows() + i / share, across * share + i % share));
    for (int i = 0; i < grid.lane_inputs() * share; ++i)
      probe.factors.push_back(right_at(across * share + i % share, down * grid.lane_inputs() + i / share));
    for (int i = 0; i < grid.lane_rows() * grid.lane_columns(); ++i) {
      int32_t sum = 1;
      for (int depth = 0; depth < grid.depth; ++depth) {
        sum += left_at(down * grid.lane_rows() + i / grid.lane_columns(), depth) *
               right_at(depth, across * grid.lane_columns() + i % grid.lane_columns());
      }
      probe.sums.push_back(sum);
    }
  }
  return probe;
}

}  // namespace mf::gpu
