#include "vulkan/dispatchers.h"

namespace mf::vulkan {

DescriptorSets::DescriptorSets(const Context& context, const Pipelines& pipelines, Kind kind, size_t count)
    : context_(context), sets_(count) {
  if (count == 0) return;
  const DeviceFunctions& vk = context.vk();
  const auto sets = static_cast<uint32_t>(count);
  const bool has_buffers = kind == Kind::kBuffers;
  const VkDescriptorPoolSize buffers{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, sets * gpu::kSlotCount};
  const VkDescriptorPoolSize textures[] = {{VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, sets},
                                           {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, sets * (kTextureSlots - 1)}};
  pool_ = {context, vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool,
           VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                      .maxSets = sets,
                                      .poolSizeCount = has_buffers ? 1U : 2U,
                                      .pPoolSizes = has_buffers ? &buffers : textures},
           "create a descriptor pool"};
  const std::vector layouts(count, has_buffers ? pipelines.set_layout() : pipelines.texture_layout());
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_.get(),
                                         .descriptorSetCount = sets,
                                         .pSetLayouts = layouts.data()};
  check(vk.vkAllocateDescriptorSets(context.device(), &info, sets_.data()), "allocate descriptors");
}

void DescriptorSets::write(size_t index, Slots slots) const {
  // A kernel may name a slot that its constants switch off, and then the slot must still be valid.
  // Something that the kernel reads anyway adds no dependency.
  const VkDescriptorBufferInfo& first_input = slots[gpu::kFirstInputSlot];
  const VkDescriptorBufferInfo filler =
      first_input.buffer != VK_NULL_HANDLE ? first_input : slots[gpu::kOutputSlot];
  for (VkDescriptorBufferInfo& slot : slots) {
    if (slot.buffer == VK_NULL_HANDLE) slot = filler;
  }
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = sets_[index],
                                   .descriptorCount = gpu::kSlotCount,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = slots.data()};
  context_.vk().vkUpdateDescriptorSets(context_.device(), 1, &write, 0, nullptr);
}

void DescriptorSets::write_textures(size_t index, const TextureSlots& slots) const {
  const auto write = [&](uint32_t first, uint32_t count) {
    return VkWriteDescriptorSet{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                .dstSet = sets_[index],
                                .dstBinding = first,
                                .descriptorCount = count,
                                .descriptorType = texture_type(first),
                                .pImageInfo = &slots.at(first)};
  };
  const std::array writes{write(gpu::kOutputSlot, 1), write(gpu::kFirstInputSlot, kMaxStepInputs)};
  context_.vk().vkUpdateDescriptorSets(context_.device(), writes.size(), writes.data(), 0, nullptr);
}

Dispatchers::Dispatchers(std::shared_ptr<const Context> context, std::shared_ptr<Pipelines> pipelines,
                         std::span<const gpu::Kernel> kernels)
    : context_(std::move(context)),
      pipelines_(std::move(pipelines)),
      compiled_(pipelines_->get(kernels)),
      sets_(*context_, *pipelines_, DescriptorSets::Kind::kBuffers, kernels.size()) {}

void Dispatchers::record(VkCommandBuffer commands, const Dispatch& dispatch,
                         const gpu::Parameters& parameters, std::array<uint32_t, 3> groups) const {
  const DeviceFunctions& vk = context_->vk();
  vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline);
  vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_->layout(), 0,
                             dispatch.sets[1] != VK_NULL_HANDLE ? 2 : 1, dispatch.sets.data(), 0, nullptr);
  vk.vkCmdPushConstants(commands, pipelines_->layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(parameters),
                        &parameters);
  if (!dispatch.range) return vk.vkCmdDispatch(commands, groups[0], groups[1], groups[2]);
  const auto& [first, count] = *dispatch.range;
  vk.vkCmdDispatchBase(commands, first[0], first[1], first[2], count[0], count[1], count[2]);
}

}  // namespace mf::vulkan
