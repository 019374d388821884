#include "backends/gpu/vulkan/bind_sets.h"

namespace mf::vulkan {

BindSets::BindSets(const Context& context, ResourceGroup& resources, const Pipelines& pipelines,
                   const gpu::BindSetCounts& counts)
    : context_(context),
      layout_(pipelines.layout()),
      count_(counts.sets),
      first_with_textures_(counts.sets - counts.with_textures),
      sets_(counts.sets + counts.with_textures) {
  if (sets_.empty()) return;
  const DeviceFunctions& vk = context.vk();
  const auto textured = static_cast<uint32_t>(counts.with_textures);
  const VkDescriptorPoolSize sizes[] = {
      {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, static_cast<uint32_t>(count_) * gpu::kSlotCount},
      {VK_DESCRIPTOR_TYPE_STORAGE_IMAGE, textured},
      {VK_DESCRIPTOR_TYPE_SAMPLED_IMAGE, textured * (kTextureSlots - 1)}};
  pool_ = context.create(resources, vk.vkCreateDescriptorPool, vk.vkDestroyDescriptorPool,
                         VkDescriptorPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                                    .maxSets = static_cast<uint32_t>(sets_.size()),
                                                    .poolSizeCount = textured != 0 ? 3U : 1U,
                                                    .pPoolSizes = sizes},
                         "create a descriptor pool", Resource::kDescriptorPools);
  std::vector layouts(count_, pipelines.set_layout());
  layouts.resize(sets_.size(), pipelines.texture_layout());
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = pool_.get(),
                                         .descriptorSetCount = static_cast<uint32_t>(sets_.size()),
                                         .pSetLayouts = layouts.data()};
  check(vk.vkAllocateDescriptorSets(context.device(), &info, sets_.data()), "allocate descriptors");
  if (textured == 0) return;
  stand_in_buffer_.emplace(context, resources, gpu::kWidestElement, gpu::Location::kDevice);
  stand_in_image_.emplace(context, resources);
}

void BindSets::write(size_t set, const gpu::Pipeline& pipeline, const gpu::Descriptors& descriptors) {
  const auto view_at = [&](size_t slot) -> const gpu::BufferView& {
    return descriptors[slot].texture.is_texture ? stand_in_buffer_->view() : descriptors[slot].buffer;
  };
  // A kernel may name a slot that its constants switch off, and then the slot must still be valid.
  // Something that the kernel reads anyway adds no dependency.
  const size_t filler = view_at(gpu::kFirstInputSlot).handle != 0 ? gpu::kFirstInputSlot : gpu::kOutputSlot;
  std::array<VkDescriptorBufferInfo, gpu::kSlotCount> ranges{};
  for (size_t slot = 0; slot < ranges.size(); ++slot) {
    const gpu::BufferView& view = view_at(view_at(slot).handle != 0 ? slot : filler);
    ranges[slot] = {buffer_of(view), view.offset, view.bytes};
  }
  const VkWriteDescriptorSet write{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                   .dstSet = sets_[set],
                                   .descriptorCount = gpu::kSlotCount,
                                   .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                   .pBufferInfo = ranges.data()};
  context_.vk().vkUpdateDescriptorSets(context_.device(), 1, &write, 0, nullptr);
  if (static_cast<const Pipeline&>(pipeline).has_textures)
    write_textures(sets_[count_ + set - first_with_textures_], descriptors);
}

void BindSets::write_textures(VkDescriptorSet set, const gpu::Descriptors& descriptors) const {
  std::array<VkDescriptorImageInfo, kTextureSlots> images{};
  for (size_t slot = 0; slot < images.size(); ++slot) {
    const ExternalResource& texture = descriptors[slot].texture;
    images[slot] = {VK_NULL_HANDLE, stand_in_image_->view(), VK_IMAGE_LAYOUT_GENERAL};
    if (!texture.is_texture) continue;
    images[slot].imageView = gpu::handle_as<VkImageView>(texture.handle);
    if (slot != gpu::kOutputSlot) images[slot].imageLayout = static_cast<VkImageLayout>(texture.layout);
  }
  const auto write = [&](uint32_t first, uint32_t count) {
    return VkWriteDescriptorSet{.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                .dstSet = set,
                                .dstBinding = first,
                                .descriptorCount = count,
                                .descriptorType = texture_type(first),
                                .pImageInfo = &images.at(first)};
  };
  const std::array writes{write(gpu::kOutputSlot, 1), write(gpu::kFirstInputSlot, kTextureSlots - 1)};
  context_.vk().vkUpdateDescriptorSets(context_.device(), writes.size(), writes.data(), 0, nullptr);
}

void BindSets::record_initialization(VkCommandBuffer commands) const {
  if (!stand_in_image_) return;
  const VkImageMemoryBarrier transition = stand_in_image_->transition();
  context_.vk().vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                                     VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 0, nullptr, 0, nullptr, 1,
                                     &transition);
}

void BindSets::record_binding(VkCommandBuffer commands, size_t set, bool has_textures) const {
  const std::array both{sets_[set],
                        has_textures ? sets_[count_ + set - first_with_textures_] : VK_NULL_HANDLE};
  context_.vk().vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout_, 0,
                                        has_textures ? 2 : 1, both.data(), 0, nullptr);
}

}  // namespace mf::vulkan
