// The portable kernels as pipelines, each compiled once for a device.
#pragma once

#include <map>

#include "gpu/parameters.h"
#include "webgpu/context.h"

namespace mf::webgpu {

struct Range {
  WGPUBuffer buffer = nullptr;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};
using Slots = std::array<Range, gpu::kSlotCount>;

// Each launch's parameters start at a multiple of this in a uniform buffer: the most that WebGPU may ask.
constexpr uint32_t kParameterPitch = 256;

struct Pipeline {
  Owned<WGPUComputePipeline> handle;
  Owned<WGPUBindGroupLayout> layout;
  std::vector<uint32_t> slots;  // Those that the kernel declares.

  // Both belong inside Context::checked.
  [[nodiscard]] Owned<WGPUBindGroup> bind(WGPUDevice device, const Slots& ranges,
                                          WGPUBuffer parameters) const;
  void dispatch(WGPUComputePassEncoder pass, WGPUBindGroup group, uint32_t launch,
                std::array<uint32_t, 3> groups) const;
};

// Safe to use from several threads.
class Pipelines {
 public:
  explicit Pipelines(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  const Pipeline& get(const gpu::Kernel& kernel);

 private:
  Pipeline compile(const gpu::Kernel& kernel);

  std::shared_ptr<Context> context_;
  std::mutex mutex_;
  std::map<std::string, Owned<WGPUShaderModule>> modules_;
  std::map<gpu::Kernel, Pipeline> pipelines_;
};

}  // namespace mf::webgpu
