// The dispatches of one compute pass, and the uniform buffer that holds their parameters.
#pragma once

#include "webgpu/pipelines.h"

namespace mf::webgpu {

// Where a kernel finds something: a range of a buffer, a texture, or nowhere.
struct Reach {
  WGPUBuffer buffer = nullptr;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  Borrowed texture;
};
using Slots = std::array<Reach, gpu::kSlotCount>;

// A pipeline with its slots filled.
struct BoundKernel {
  const Pipeline* pipeline = nullptr;
  Owned<WGPUBindGroup> buffers;
  Owned<WGPUBindGroup> textures;  // Unset where no slot has one.
};

// For one thread at a time. The services and the account outlive it.
class Dispatches {
 public:
  // Writes through the queue come before all commands that have not been submitted, so each pass among those
  // needs one of the `copies` of the parameters.
  Dispatches(const Services& services, Account& account, size_t capacity, size_t copies);

  [[nodiscard]] BoundKernel bind(const Pipeline& pipeline, const Slots& slots) const;

  void clear();
  [[nodiscard]] size_t size() const { return dispatches_.size(); }
  [[nodiscard]] bool is_full() const { return size() == capacity_; }
  // `kernel` lives until the pass has been encoded. Fails if this is full.
  void add(const BoundKernel& kernel, const gpu::Parameters& parameters, std::array<uint32_t, 3> groups);
  void encode(WGPUCommandEncoder encoder, size_t copy,
              const WGPUComputePassTimestampWrites* timestamps) const;

 private:
  struct Dispatch {
    const BoundKernel* kernel;
    std::array<uint32_t, 3> groups;
  };
  // As far apart as WebGPU may ask.
  struct PaddedParameters {
    gpu::Parameters parameters;
    std::array<std::byte, 256 - sizeof(gpu::Parameters)> padding{};
  };

  Context& context_;
  const Textures& textures_;
  size_t capacity_;
  std::vector<Dispatch> dispatches_;
  std::vector<PaddedParameters> parameters_;
  Owned<WGPUBuffer> uniforms_;
  // For slots that a kernel declares and never touches. One buffer may not be both read and written.
  Owned<WGPUBuffer> never_read_;
  Owned<WGPUBuffer> never_written_;
};

}  // namespace mf::webgpu
