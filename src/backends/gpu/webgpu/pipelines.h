// The portable kernels as pipelines, each compiled once for a device.
#pragma once

#include <map>

#include "backends/gpu/webgpu/textures.h"
#include "backends/gpu/wgsl.h"

namespace mf::webgpu {

struct Pipeline : gpu::Pipeline {
  const gpu::WgslInterface* source = nullptr;
  Owned<WGPUComputePipeline> handle;
  WGPUBindGroupLayout layout = nullptr;  // Shared by the pipelines of one kernel.
};

// Safe to use from several threads.
class Pipelines {
 public:
  explicit Pipelines(Context& context) : context_(context), textures_(context, context.resources()) {}

  const Pipeline& get(const gpu::Kernel& kernel);
  [[nodiscard]] const Textures& textures() const { return textures_; }

 private:
  struct Layouts {
    Owned<WGPUBindGroupLayout> group;
    Owned<WGPUPipelineLayout> whole;
  };

  const Layouts& layouts_of(const gpu::WgslInterface& wgsl);
  Pipeline compile(const gpu::Kernel& kernel);

  Context& context_;
  Textures textures_;
  std::mutex mutex_;
  std::map<std::string, Owned<WGPUShaderModule>> modules_;
  std::map<const gpu::WgslInterface*, Layouts> layouts_;
  std::map<gpu::Kernel, Pipeline> pipelines_;
};

}  // namespace mf::webgpu
