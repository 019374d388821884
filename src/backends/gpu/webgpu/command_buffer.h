#pragma once

#include "backends/gpu/webgpu/readback.h"

namespace mf::webgpu {

// The answer to mapping its readback serves as its fence.
class CommandBuffer final : public gpu::CommandBuffer {
 public:
  CommandBuffer(Context& context, ResourceGroup& resources, uint64_t bytes, size_t laps)
      : context_(context), readback_(context, resources, bytes, laps) {}

  void submit(const char* what, const std::function<void(gpu::Encoder&)>& encode) override;
  std::byte* staging() override;
  void submit_upload(const gpu::BufferView& target) override;
  void wait() override;
  // WebGPU keeps alive what commands use.
  void drain() noexcept override { is_pending_ = false; }
  gpu::Readback& readback() override { return readback_; }

 private:
  Context& context_;
  Readback readback_;
  std::vector<std::byte> staging_;
  bool is_pending_ = false;
};

}  // namespace mf::webgpu
