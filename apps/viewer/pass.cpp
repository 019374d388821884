#include "pass.h"

#include <algorithm>

namespace midframe::viewer {
namespace {

using host::check;
using host::make;

struct Entry {
  std::string_view name;
  std::span<const uint32_t> words;
};

#include "shader_table.inc"

constexpr uint32_t kConstantBytes = 128;
constexpr uint32_t kGroupSide = 8;

}  // namespace

Pass::Pass(const host::Gpu& gpu, std::string_view shader, uint32_t written_count, uint32_t read_count)
    : gpu_(gpu) {
  std::vector<VkDescriptorPoolSize> sizes;
  for (uint32_t i = 0; i < written_count + read_count; ++i) {
    const VkDescriptorType type =
        i < written_count ? VK_DESCRIPTOR_TYPE_STORAGE_IMAGE : VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE;
    bindings_.push_back({i, type, 1, VK_SHADER_STAGE_COMPUTE_BIT});
    sizes.push_back({type, static_cast<uint32_t>(sets_.size())});
  }
  const auto count = static_cast<uint32_t>(bindings_.size());
  set_layout_ = make(gpu, vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
                     {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                      .bindingCount = count,
                      .pBindings = bindings_.data()});
  const std::vector set_layouts(sets_.size(), set_layout_.get());
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, kConstantBytes};
  layout_ =
      make(gpu, vkCreatePipelineLayout, vkDestroyPipelineLayout,
           {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, set_layouts.data(), 1, &constants});

  const std::span<const uint32_t> code = std::ranges::find(kEntries, shader, &Entry::name)->words;
  const auto module = make(gpu, vkCreateShaderModule, vkDestroyShaderModule,
                           {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                            .codeSize = code.size_bytes(),
                            .pCode = code.data()});
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = "main"},
      .layout = layout_.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateComputePipelines(gpu.device(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline),
        "compile a shader");
  pipeline_ = host::own(gpu, pipeline, vkDestroyPipeline);

  pool_ = make(gpu, vkCreateDescriptorPool, vkDestroyDescriptorPool,
               {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                .maxSets = static_cast<uint32_t>(sets_.size()),
                .poolSizeCount = count,
                .pPoolSizes = sizes.data()});
  const VkDescriptorSetAllocateInfo sets{VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, nullptr, pool_.get(),
                                         static_cast<uint32_t>(sets_.size()), set_layouts.data()};
  check(vkAllocateDescriptorSets(gpu.device(), &sets, sets_.data()), "allocate descriptors");
}

void Pass::record(VkCommandBuffer commands, uint64_t frame,
                  std::initializer_list<const host::Texture*> images, std::span<const std::byte> constants,
                  VkExtent2D size) const {
  VkDescriptorSet set = sets_.at(frame % sets_.size());
  for (const VkDescriptorSetLayoutBinding& binding : bindings_) {
    const host::Texture& texture = *images.begin()[binding.binding];
    const VkDescriptorImageInfo image{VK_NULL_HANDLE, texture.view(), texture.layout()};
    const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                     .dstSet = set,
                                     .dstBinding = binding.binding,
                                     .descriptorCount = 1,
                                     .descriptorType = binding.descriptorType,
                                     .pImageInfo = &image};
    vkUpdateDescriptorSets(gpu_.device(), 1, &write, 0, nullptr);
  }
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline_.get());
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_.get(), 0, 1, &set, 0, nullptr);
  vkCmdPushConstants(commands, layout_.get(), VK_SHADER_STAGE_COMPUTE_BIT, 0,
                     static_cast<uint32_t>(constants.size()), constants.data());
  vkCmdDispatch(commands, (size.width + kGroupSide - 1) / kGroupSide,
                (size.height + kGroupSide - 1) / kGroupSide, 1);
}

}  // namespace midframe::viewer
