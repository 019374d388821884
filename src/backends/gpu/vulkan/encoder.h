#pragma once

#include "backends/gpu/vulkan/bind_sets.h"

namespace mf::vulkan {

// Adds to a command buffer that is recording.
class Encoder final : public gpu::Encoder {
 public:
  Encoder(const Context& context, VkCommandBuffer commands)
      : instance_(context.instance()), vk_(context.vk()), commands_(commands) {}

  void use(gpu::BindSets& sets, size_t /*copy*/) override { sets_ = &static_cast<BindSets&>(sets); }
  void initialize_sets() override { sets_->record_initialization(commands_); }
  void dispatch(const gpu::Pipeline& pipeline, size_t set, const gpu::ParameterWords& parameters,
                const gpu::GroupRange& groups) override;
  void barrier() override;
  void compute_barrier() override;
  void barrier_for_host() const;
  void clear(const gpu::BufferView& target) override;
  void copy(const gpu::BufferView& source, const gpu::BufferView& target) override;
  void start_clock(gpu::Readback& readback, size_t laps) override;
  void lap() override;
  void push_label(const char* name) override;
  void pop_label() override;
  void finish(gpu::Readback& readback) override;

 private:
  void memory_barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
                      VkAccessFlags accessed) const;

  const Instance& instance_;
  const DeviceFunctions& vk_;
  VkCommandBuffer commands_;
  const BindSets* sets_ = nullptr;
  VkQueryPool queries_ = VK_NULL_HANDLE;
  uint32_t next_query_ = 0;
};

}  // namespace mf::vulkan
