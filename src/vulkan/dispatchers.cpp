#include "vulkan/dispatchers.h"

namespace mf::vulkan {

Dispatchers::Dispatchers(std::shared_ptr<const Context> context, std::shared_ptr<Pipelines> pipelines,
                         std::span<const gpu::Kernel> kernels)
    : context_(std::move(context)),
      pipelines_(std::move(pipelines)),
      compiled_(pipelines_->get(kernels)),
      sets_(kernels.size()) {
  if (kernels.empty()) return;
  const DeviceFunctions& vk = context_->vk();
  const auto count = static_cast<uint32_t>(kernels.size());
  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, count * gpu::kSlotCount};
  pool_ = {*context_, vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool,
           VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                      .maxSets = count,
                                      .poolSizeCount = 1,
                                      .pPoolSizes = &size},
           "create a descriptor pool"};
  const std::vector<VkDescriptorSetLayout> layouts(count, pipelines_->set_layout());
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_.get(),
                                         .descriptorSetCount = count,
                                         .pSetLayouts = layouts.data()};
  check(vk.vkAllocateDescriptorSets(context_->device(), &info, sets_.data()), "allocate descriptors");
}

void Dispatchers::bind(size_t kernel, Slots slots) {
  // A kernel may name a slot that its constants switch off, and then the slot must still be valid.
  // Something that the kernel reads anyway adds no dependency.
  const VkDescriptorBufferInfo& first_input = slots[gpu::kFirstInputSlot];
  const VkDescriptorBufferInfo filler =
      first_input.buffer != VK_NULL_HANDLE ? first_input : slots[gpu::kOutputSlot];
  for (VkDescriptorBufferInfo& slot : slots) {
    if (slot.buffer == VK_NULL_HANDLE) slot = filler;
  }
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = sets_[kernel],
                                   .descriptorCount = gpu::kSlotCount,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = slots.data()};
  context_->vk().vkUpdateDescriptorSets(context_->device(), 1, &write, 0, nullptr);
}

void Dispatchers::record(VkCommandBuffer commands, size_t kernel, const gpu::Parameters& parameters,
                         std::array<uint32_t, 3> groups) const {
  const DeviceFunctions& vk = context_->vk();
  vk.vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, compiled_[kernel]);
  vk.vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipelines_->layout(), 0, 1,
                             &sets_[kernel], 0, nullptr);
  vk.vkCmdPushConstants(commands, pipelines_->layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(parameters),
                        &parameters);
  vk.vkCmdDispatch(commands, groups[0], groups[1], groups[2]);
}

}  // namespace mf::vulkan
