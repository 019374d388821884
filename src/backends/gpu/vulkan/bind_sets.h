#pragma once

#include <optional>

#include "backends/gpu/vulkan/memory.h"
#include "backends/gpu/vulkan/pipelines.h"

namespace mf::vulkan {

// Each is a descriptor set of buffers, and perhaps a second of textures.
class BindSets final : public gpu::BindSets {
 public:
  BindSets(const Context& context, ResourceGroup& resources, const Pipelines& pipelines,
           const gpu::BindSetCounts& counts);

  void write(size_t set, const gpu::Pipeline& pipeline, const gpu::Descriptors& descriptors) override;

  void record_initialization(VkCommandBuffer commands) const;
  void record_binding(VkCommandBuffer commands, size_t set, bool has_textures) const;
  [[nodiscard]] VkPipelineLayout layout() const { return layout_; }

 private:
  void write_textures(VkDescriptorSet set, const gpu::Descriptors& descriptors) const;

  const Context& context_;
  VkPipelineLayout layout_;
  size_t count_;
  size_t first_with_textures_;
  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;  // All of buffers, then all of textures.
  // A kernel names each image both as a buffer and as a texture, and touches only one of the two.
  std::optional<Memory> stand_in_buffer_;
  std::optional<StandInImage> stand_in_image_;
};

}  // namespace mf::vulkan
