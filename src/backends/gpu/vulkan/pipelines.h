// A device's compiled kernels. All share one layout: the bindings of gpu::Slot, the same slots as
// textures in a second set, and push constants.
#pragma once

#include <filesystem>
#include <map>
#include <mutex>
#include <span>
#include <vector>

#include "backends/gpu/hal.h"
#include "backends/gpu/vulkan/context.h"

namespace mf::vulkan {

// The output's slot holds a storage image, and the inputs' slots sampled ones.
constexpr uint32_t kTextureSlots = gpu::kWeightsSlot;
constexpr VkDescriptorType texture_type(uint32_t slot) {
  return slot == gpu::kOutputSlot ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
}

struct Pipeline : gpu::Pipeline {
  Owned<VkPipeline> handle;
  bool has_textures = false;
};

// Safe to use from several threads. A pipeline lives as long as this object.
class Pipelines {
 public:
  Pipelines(const Context& context, ResourceGroup& resources, const DeviceOptions& options);

  // One for each kernel. Those that are new are compiled side by side, then cached on disk.
  std::vector<const gpu::Pipeline*> get(std::span<const gpu::Kernel> kernels);

  [[nodiscard]] VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  [[nodiscard]] VkDescriptorSetLayout texture_layout() const { return texture_layout_.get(); }
  [[nodiscard]] VkPipelineLayout layout() const { return layout_.get(); }

 private:
  void create_layouts();
  [[nodiscard]] Owned<VkPipeline> compile(const gpu::Kernel& kernel) const;
  [[nodiscard]] size_t cache_bytes() const;
  void save_cache();

  const Context& context_;
  ResourceGroup& resources_;
  Warn warn_;
  int threads_;
  HostParallelFor host_loop_;
  std::filesystem::path cache_path_;
  size_t saved_bytes_ = 0;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkDescriptorSetLayout> texture_layout_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;  // Unless the host has one.
  std::mutex mutex_;
  std::map<gpu::Kernel, Pipeline> compiled_;
};

}  // namespace mf::vulkan
