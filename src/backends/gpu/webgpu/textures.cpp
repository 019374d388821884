#include "backends/gpu/webgpu/textures.h"

namespace mf::webgpu {

Textures::Textures(Context& context, ResourceGroup& resources) : context_(context) {
  const Functions& wgpu = context.wgpu();
  std::vector<WGPUBindGroupLayoutEntry> entries;
  context.checked("make stand-ins for textures", [&] {
    for (const OutputFormat& output : kOutputFormats) {
      entries.push_back({.binding = output.binding,
                         .visibility = WGPUShaderStage_Compute,
                         .storageTexture = {.access = WGPUStorageTextureAccess_WriteOnly,
                                            .format = output.format,
                                            .viewDimension = WGPUTextureViewDimension_2D}});
      add_stand_in(resources, output.format, WGPUTextureUsage_StorageBinding);
    }
    for (uint32_t slot = gpu::kFirstInputSlot; slot < gpu::kWeightsSlot; ++slot) {
      entries.push_back({.binding = slot,
                         .visibility = WGPUShaderStage_Compute,
                         .texture = {.sampleType = WGPUTextureSampleType_UnfilterableFloat,
                                     .viewDimension = WGPUTextureViewDimension_2D}});
    }
    add_stand_in(resources, WGPUTextureFormat_RGBA8Unorm, WGPUTextureUsage_TextureBinding);
    const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(), .entries = entries.data()};
    layout_ = wgpu.own(wgpu.wgpuDeviceCreateBindGroupLayout(context.device(), &descriptor),
                       {resources, Resource::kOtherObjects});
    stand_ins_ = bind({});
  });
}

void Textures::add_stand_in(ResourceGroup& resources, WGPUTextureFormat format, WGPUTextureUsage usage) {
  const Functions& wgpu = context_.wgpu();
  const WGPUTextureDescriptor descriptor{.usage = usage,
                                         .dimension = WGPUTextureDimension_2D,
                                         .size = {1, 1, 1},
                                         .format = format,
                                         .mipLevelCount = 1,
                                         .sampleCount = 1};
  textures_.push_back(
      wgpu.own(wgpu.wgpuDeviceCreateTexture(context_.device(), &descriptor), {resources, Resource::kImages}));
  views_.push_back(view({.handle = reinterpret_cast<uintptr_t>(textures_.back().get())}));
}

Owned<WGPUTextureView> Textures::view(const ExternalResource& texture) const {
  const Functions& wgpu = context_.wgpu();
  auto* handle = gpu::handle_as<WGPUTexture>(texture.handle);
  const WGPUTextureFormat format = wgpu.wgpuTextureGetFormat(handle);
  const bool has_stencil =
      format == WGPUTextureFormat_Depth24PlusStencil8 || format == WGPUTextureFormat_Depth32FloatStencil8;
  const WGPUTextureViewDescriptor descriptor{
      .dimension = WGPUTextureViewDimension_2D,
      .baseMipLevel = texture.mip_level,
      .mipLevelCount = 1,
      .baseArrayLayer = texture.array_layer,
      .arrayLayerCount = 1,
      .aspect = has_stencil ? WGPUTextureAspect_DepthOnly : WGPUTextureAspect_All};
  return wgpu.own(wgpu.wgpuTextureCreateView(handle, &descriptor));
}

Owned<WGPUBindGroup> Textures::bind(const gpu::Descriptors& slots) const {
  const Functions& wgpu = context_.wgpu();
  std::array<Owned<WGPUTextureView>, gpu::kSlotCount> given;
  for (size_t slot = 0; slot < slots.size(); ++slot) {
    if (slots[slot].texture.is_texture) given[slot] = view(slots[slot].texture);
  }
  std::array<WGPUBindGroupEntry, kOutputFormats.size() + gpu::kWeightsSlot - gpu::kFirstInputSlot> entries{};
  size_t count = 0;
  const WGPUTextureFormat written =
      given[gpu::kOutputSlot]
          ? wgpu.wgpuTextureGetFormat(gpu::handle_as<WGPUTexture>(slots[gpu::kOutputSlot].texture.handle))
          : WGPUTextureFormat_Undefined;
  for (const OutputFormat& output : kOutputFormats) {
    entries[count] = {
        .binding = output.binding,
        .textureView = (output.format == written ? given[gpu::kOutputSlot] : views_[count]).get()};
    ++count;
  }
  for (uint32_t slot = gpu::kFirstInputSlot; slot < gpu::kWeightsSlot; ++slot)
    entries[count++] = {.binding = slot, .textureView = (given[slot] ? given[slot] : views_.back()).get()};
  const WGPUBindGroupDescriptor descriptor{
      .layout = layout(), .entryCount = count, .entries = entries.data()};
  return wgpu.own(wgpu.wgpuDeviceCreateBindGroup(context_.device(), &descriptor));
}

}  // namespace mf::webgpu
