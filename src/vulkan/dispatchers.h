// Kernels with their descriptor sets, ready to be recorded.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "gpu/pacer.h"
#include "gpu/parameters.h"
#include "vulkan/pipelines.h"

namespace mf::vulkan {

// A slot that the kernel does not use is left empty.
using Slots = std::array<VkDescriptorBufferInfo, gpu::kSlotCount>;

using TextureSlots = std::array<VkDescriptorImageInfo, kTextureSlots>;

// Sets of one of the two layouts in Pipelines. No recorded dispatch of a set may be unfinished when it is
// written. The context outlives this.
class DescriptorSets {
 public:
  enum class Kind { kBuffers, kTextures };

  DescriptorSets(const Context& context, const Pipelines& pipelines, Kind kind, size_t count);

  [[nodiscard]] VkDescriptorSet operator[](size_t index) const { return sets_[index]; }
  void write(size_t index, Slots slots) const;
  void write_textures(size_t index, const TextureSlots& slots) const;

 private:
  const Context& context_;
  Owned<VkDescriptorPool> pool_;
  std::vector<VkDescriptorSet> sets_;
};

struct Dispatch {
  VkPipeline pipeline = VK_NULL_HANDLE;
  std::array<VkDescriptorSet, 2> sets{};  // The second is null for a kernel without textures.
  std::optional<gpu::GroupRange> range;   // In place of all workgroups.
};

class Dispatchers {
 public:
  Dispatchers(std::shared_ptr<const Context> context, std::shared_ptr<Pipelines> pipelines,
              std::span<const gpu::Kernel> kernels);

  // No recorded dispatch of this kernel may be unfinished.
  void bind(size_t kernel, const Slots& slots) { sets_.write(kernel, slots); }
  [[nodiscard]] Dispatch dispatch(size_t kernel) const { return {compiled_[kernel], {sets_[kernel]}}; }
  [[nodiscard]] Dispatch dispatch_range(size_t kernel, const gpu::Kernel& source,
                                        const gpu::GroupRange& range) const {
    return {pipelines_->get_for_ranges(source), {sets_[kernel]}, range};
  }

  void record(VkCommandBuffer commands, size_t kernel, const gpu::Parameters& parameters,
              std::array<uint32_t, 3> groups) const {
    record(commands, dispatch(kernel), parameters, groups);
  }
  void record(VkCommandBuffer commands, const Dispatch& dispatch, const gpu::Parameters& parameters,
              std::array<uint32_t, 3> groups) const;

 private:
  std::shared_ptr<const Context> context_;
  std::shared_ptr<Pipelines> pipelines_;
  std::vector<VkPipeline> compiled_;
  DescriptorSets sets_;
};

}  // namespace mf::vulkan
