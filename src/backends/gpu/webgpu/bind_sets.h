#pragma once

#include "backends/gpu/webgpu/pipelines.h"

namespace mf::webgpu {

// Bind groups, and the uniform buffer that holds the parameters of their dispatches.
class BindSets final : public gpu::BindSets {
 public:
  BindSets(Context& context, ResourceGroup& resources, const Textures& textures,
           const gpu::BindSetCounts& counts);

  void write(size_t set, const gpu::Pipeline& pipeline, const gpu::Descriptors& descriptors) override;
  void release(size_t set) override { sets_[set] = {}; }

  // Writes through the queue come before all commands that have not been submitted, so each encoder among
  // those has a copy of the parameters to itself.
  void start(size_t copy);
  void set(WGPUComputePassEncoder pass, const Pipeline& pipeline, size_t set,
           const gpu::ParameterWords& parameters, const gpu::GroupRange& groups);
  void write_parameters() const;

 private:
  struct Set {
    Owned<WGPUBindGroup> buffers;
    Owned<WGPUBindGroup> textures;  // Unset where no slot has one.
  };
  // As far apart as WebGPU may ask.
  struct PaddedParameters {
    gpu::ParameterWords words;
    std::array<uint32_t, 3> first_group;  // See gpu::with_first_group.
    std::array<std::byte, 256 - sizeof(words) - sizeof(first_group)> padding{};
  };

  Context& context_;
  const Textures& textures_;
  std::vector<Set> sets_;
  uint64_t bytes_a_copy_;
  uint64_t start_ = 0;
  std::vector<PaddedParameters> parameters_;
  Owned<WGPUBuffer> uniforms_;
  // For slots that a kernel declares and never touches. One buffer may not be both read and written.
  Owned<WGPUBuffer> never_read_;
  Owned<WGPUBuffer> never_written_;
};

}  // namespace mf::webgpu
