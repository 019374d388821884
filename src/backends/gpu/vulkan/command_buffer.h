#pragma once

#include "backends/gpu/vulkan/readback.h"

namespace mf::vulkan {

class CommandBuffer final : public gpu::CommandBuffer {
 public:
  CommandBuffer(const Context& context, ResourceGroup& resources, uint64_t bytes, size_t laps);
  ~CommandBuffer() override { drain(); }
  CommandBuffer(const CommandBuffer&) = delete;
  CommandBuffer& operator=(const CommandBuffer&) = delete;

  void submit(const char* what, const std::function<void(gpu::Encoder&)>& encode) override;
  void submit_again() override;
  std::byte* staging() override { return readback_.bytes(); }
  void submit_upload(const gpu::BufferView& target) override;
  void wait() override;
  void drain() noexcept override;
  gpu::Readback& readback() override { return readback_; }

 private:
  const Context& context_;
  Readback readback_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
  bool is_pending_ = false;
};

}  // namespace mf::vulkan
