// What a physical device offers, read once.
#pragma once

#include <vector>

#include "gpu/abilities.h"
#include "vulkan/instance.h"

namespace mf::vulkan {

struct Adapter {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceInfo info;
  VkPhysicalDeviceProperties properties{};
  gpu::Abilities abilities;  // Without matrices, which are probed on the open device.
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  bool is_portability_subset = false;

  std::vector<gpu::MatrixShape> matrix_shapes;
  std::vector<gpu::LaneGrid> lane_grids;  // Those whose shapes are offered.
  int matrix_subgroup_size = 0;
  bool can_require_subgroup_size = false;
  // The float widths for which kernels ask to round to nearest even. AMD otherwise truncates to fp16,
  // which darkens the image.
  std::vector<uint32_t> rounded_widths;
};

// Those with Vulkan 1.2 and a compute queue, numbered in the loader's order.
std::vector<Adapter> find_adapters(const Instance& instance);

}  // namespace mf::vulkan
