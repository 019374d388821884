// Cooperative matrices whose lanes form a grid, as the kernels on tensors need them; see
// kernels/tensor/lane_grid.slang. Vulkan leaves the layout open, so a device is probed for it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace mf::gpu {

struct LaneGrid {
  static constexpr int kColumns = 8;

  int lanes = 0;
  int across = 0;
  // A product of rows x depth by depth x kColumns: fp16 with fp32 sums, or int8 with int32 sums.
  int rows = 0;
  int depth = 0;
  int shared_bytes = 0;  // That the kernels use, and the device must have.
  bool has_bytes = false;
  // Whether the driver numbers a lane's share of a left matrix row by row, rather than as registers hold it.
  bool numbers_by_row = true;

  [[nodiscard]] int down() const { return lanes / across; }
  [[nodiscard]] int lane_rows() const { return rows / down(); }
  [[nodiscard]] int lane_depth() const { return depth / across; }
  [[nodiscard]] int lane_inputs() const { return kColumns / down(); }
  [[nodiscard]] int lane_columns() const { return kColumns / across; }
  // Only a software driver has so few lanes, and it takes many seconds to compile large or unrolled tiles.
  [[nodiscard]] bool is_software() const { return lanes == kColumns; }
  [[nodiscard]] bool takes_pieces_of(int bytes) const { return !is_software() || bytes >= 8; }
  // Where element (row, depth) of a lane's share of a left matrix lies in its registers.
  [[nodiscard]] int register_order(int row, int at_depth) const;
};

// Those that the kernels are built for: NVIDIA's and lavapipe's.
constexpr LaneGrid kLaneGrids[] = {{32, 4, 16, 16, 48 << 10},
                                   {32, 4, 16, 32, 48 << 10, true},
                                   {8, 8, 8, 8, 32 << 10},
                                   {8, 8, 8, 8, 32 << 10, true}};

// What a probe's kernel reads, and what it must write.
struct MatrixProbe {
  std::vector<int32_t> factors;
  std::vector<int32_t> sums;
};

// One product by kernels/tensor/grid_probe.slang or byte_probe.slang, which comes out right only if the lanes
// form the grid.
MatrixProbe make_probe(const LaneGrid& grid);

}  // namespace mf::gpu
