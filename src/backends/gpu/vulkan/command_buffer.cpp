#include "backends/gpu/vulkan/command_buffer.h"

#include <chrono>

#include "backends/gpu/vulkan/encoder.h"
#include "base/steady_clock.h"

namespace mf::vulkan {

CommandBuffer::CommandBuffer(const Context& context, ResourceGroup& resources, uint64_t bytes, size_t laps)
    : context_(context),
      readback_(context, resources, bytes, laps),
      pool_(context.create(resources, context.vk().vkCreateCommandPool, context.vk().vkDestroyCommandPool,
                           VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                                   .queueFamilyIndex = context.adapter().queue_family},
                           "create a command pool")),
      fence_(context.create(resources, context.vk().vkCreateFence, context.vk().vkDestroyFence,
                            VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence")) {
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .commandBufferCount = 1};
  check(context.vk().vkAllocateCommandBuffers(context.device(), &info, &commands_),
        "allocate a command buffer");
}

void CommandBuffer::submit(const char* /*what*/, const std::function<void(gpu::Encoder&)>& encode) {
  const DeviceFunctions& vk = context_.vk();
  check(vk.vkResetCommandPool(context_.device(), pool_.get(), 0), "reset a command pool");
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk.vkBeginCommandBuffer(commands_, &info), "begin a command buffer");
  Encoder encoder(context_, commands_);
  encoder.barrier();
  encode(encoder);
  encoder.barrier_for_host();
  check(vk.vkEndCommandBuffer(commands_), "end a command buffer");
  submit_again();
}

void CommandBuffer::submit_again() {
  VkFence fence = fence_.get();
  check(context_.vk().vkResetFences(context_.device(), 1, &fence), "reset a fence");
  context_.submit(
      {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands_},
      fence);
  is_pending_ = true;
}

void CommandBuffer::submit_upload(const gpu::BufferView& target) {
  submit("write a buffer",
         [&](gpu::Encoder& encoder) { encoder.copy(readback_.view().part(0, target.bytes), target); });
}

void CommandBuffer::wait() {
  if (!std::exchange(is_pending_, false)) return;
  VkFence fence = fence_.get();
  // Waking from a driver's sleep took 0.15 to 0.6 ms, and even yielding 0.03; so a frame's wait polls.
  constexpr auto kLongestPoll = std::chrono::milliseconds(20);
  bool polls = context_.adapter().info.kind != DeviceKind::kSoftwareGpu;
  for (const auto end = SteadyClock::now() + kLongestPoll; polls;) {
    polls =
        context_.vk().vkGetFenceStatus(context_.device(), fence) == VK_NOT_READY && SteadyClock::now() < end;
  }
  check(context_.vk().vkWaitForFences(context_.device(), 1, &fence, VK_TRUE, UINT64_MAX), "finish the work");
}

void CommandBuffer::drain() noexcept {
  VkFence fence = fence_.get();
  if (std::exchange(is_pending_, false))
    context_.vk().vkWaitForFences(context_.device(), 1, &fence, VK_TRUE, UINT64_MAX);
}

}  // namespace mf::vulkan
