// Kernels with their descriptor sets, ready to be recorded.
#pragma once

#include <array>
#include <vector>

#include "gpu/parameters.h"
#include "vulkan/pipelines.h"

namespace mf::vulkan {

// A slot that the kernel does not use is left empty.
using Slots = std::array<VkDescriptorBufferInfo, gpu::kSlotCount>;

class Dispatchers {
 public:
  Dispatchers(std::shared_ptr<const Context> context, std::shared_ptr<Pipelines> pipelines,
              std::span<const gpu::Kernel> kernels);

  // No recorded dispatch of this kernel may be unfinished.
  void bind(size_t kernel, Slots slots);
  void record(VkCommandBuffer commands, size_t kernel, const gpu::Parameters& parameters,
              std::array<uint32_t, 3> groups) const;

 private:
  std::shared_ptr<const Context> context_;
  std::shared_ptr<Pipelines> pipelines_;
  std::vector<VkPipeline> compiled_;
  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;
};

}  // namespace mf::vulkan
