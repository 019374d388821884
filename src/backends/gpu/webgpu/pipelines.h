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
  // Without `allows_threads`, only the calling thread compiles.
  Pipelines(Context& context, const DeviceOptions& options, bool allows_threads);

  std::vector<const gpu::Pipeline*> get(std::span<const gpu::Kernel> kernels);
  [[nodiscard]] const Textures& textures() const { return textures_; }

 private:
  struct Layouts {
    Owned<WGPUBindGroupLayout> group;
    Owned<WGPUPipelineLayout> whole;
  };

  // A kernel with all that its pipeline needs.
  struct Pending {
    const gpu::Kernel* kernel = nullptr;
    const gpu::WgslInterface* wgsl = nullptr;
    const Layouts* layouts = nullptr;
    WGPUShaderModule module = nullptr;
    Owned<WGPUShaderModule> own_module;  // Where no other pipeline can use it.
  };

  const Layouts& layouts_of(const gpu::WgslInterface& wgsl);
  Pending prepare(const gpu::Kernel& kernel);
  void compile(std::span<const Pending> round);
  [[nodiscard]] Pipeline create(const Pending& pending) const;

  Context& context_;
  Textures textures_;
  int threads_ = 1;
  HostParallelFor host_loop_;
  std::mutex mutex_;
  std::map<std::string, Owned<WGPUShaderModule>> modules_;
  std::map<const gpu::WgslInterface*, Layouts> layouts_;
  std::map<gpu::Kernel, Pipeline> pipelines_;
};

}  // namespace mf::webgpu
