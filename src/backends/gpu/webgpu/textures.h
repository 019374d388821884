// The second bind group of the kernels that reach images; see kernels/image_read.slang and pixel_write.slang.
#pragma once

#include <vector>

#include "backends/gpu/webgpu/context.h"

namespace mf::webgpu {

// A storage texture's format is part of a kernel's text. So each kernel declares four, as many as the default
// limits allow, and no format of the host's costs a compilation.
struct OutputFormat {
  WGPUTextureFormat format;
  uint32_t binding;
};
constexpr std::array<OutputFormat, 4> kOutputFormats{{{WGPUTextureFormat_RGBA32Float, 0},
                                                      {WGPUTextureFormat_RGBA16Float, 7},
                                                      {WGPUTextureFormat_RGBA8Unorm, 8},
                                                      {WGPUTextureFormat_R32Float, 9}}};

class Textures {
 public:
  Textures(Context& context, ResourceGroup& resources);

  [[nodiscard]] WGPUBindGroupLayout layout() const { return layout_.get(); }
  // For a launch whose images are all in buffers.
  [[nodiscard]] WGPUBindGroup stand_ins() const { return stand_ins_.get(); }
  [[nodiscard]] Owned<WGPUBindGroup> bind(const gpu::Descriptors& slots) const;

 private:
  [[nodiscard]] Owned<WGPUTextureView> view(const ExternalResource& texture) const;
  void add_stand_in(ResourceGroup& resources, WGPUTextureFormat format, WGPUTextureUsage usage);

  Context& context_;
  Owned<WGPUBindGroupLayout> layout_;
  // One texel for each output format, then one for the inputs.
  std::vector<Owned<WGPUTexture>> textures_;
  std::vector<Owned<WGPUTextureView>> views_;
  Owned<WGPUBindGroup> stand_ins_;
};

}  // namespace mf::webgpu
