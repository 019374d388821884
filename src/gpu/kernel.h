// A kernel as a binder sees it: code, specialisation constants, and how to count its workgroups.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "plan/rect.h"

namespace mf::gpu {

// The channels that kernels move and sum as one vector.
constexpr int kQuad = 4;

// The constant_id of each specialisation constant in gpu/kernels.
enum Constant {
  kBlockQuads = 0,
  kDecodeTransfer = 1,
  kAlphaChannel = 2,
  kImageCount = 3,
  kTransfers = 4,
  kRepairs = 5,
  kCoarseBlocks = 6,
  kFineBlocks = 7,
  kLaneMasks = 8,
  kLaneShifts = 9,
  kRelu = 10,
  kPool = 11,
  kUpsample = 12,
  kLanes = 13,
  kLaneWeights = 14,
  kLaneInputs = 15,
  kLaneOutputs = 16,
  kLanePixels = 17,
  kRows = 18,
  kSpans = 19,
  kTileBlocks = 20,
  kConstantCount
};

// The bindings of gpu/kernels/launch.slang.
enum Slot { kOutputSlot = 0, kFirstInputSlot = 1, kWeightsSlot = 5, kRepairsSlot = 6, kSlotCount };

// Equal kernels share one pipeline.
struct Kernel {
  std::string code;
  std::array<int32_t, kConstantCount> constants{};
  int subgroup_size = 0;  // 0 where any will do.

  auto operator<=>(const Kernel&) const = default;
};

// Compiled at build time from gpu/kernels.
std::span<const uint32_t> spirv_of(const std::string& code);

struct Grid {
  // The evaluated pixels of one task. Across the image, a tile may take several tasks (its phases) and a
  // workgroup may run several.
  Extent tile{32, 4};
  int tasks_a_tile = 1;
  int tasks_a_group = 1;
  // Workgroups for the same pixels, along z; or along x, so that they run together.
  int depth = 1;
  bool depth_is_first = false;
  // The first row of workgroups clears the output's border.
  bool has_border_row = false;

  [[nodiscard]] int tiles_down(const Rect& evaluated) const;
  [[nodiscard]] std::array<uint32_t, 3> groups(const Rect& evaluated) const;
};

struct StepKernel {
  Kernel kernel;
  std::string label;
  Grid grid;
  // Of the first source, the second and the output. A convolution counts blocks, and its coarse source first.
  std::array<int32_t, 3> channel_counts{};
  // The most pixels of a source that a tile reads with no check of its bounds.
  Extent reach;
  bool takes_addresses = false;
  double flops_a_tile = 0;
  std::vector<std::byte> weights;
};

}  // namespace mf::gpu
