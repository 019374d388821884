#include "host/frame_ring.h"

#include <algorithm>
#include <utility>

namespace midframe::host {
namespace {

constexpr uint32_t kMostTimestamps = 8;

}  // namespace

FrameRing::FrameRing(const Gpu& gpu, mf_device* device) : gpu_(gpu), device_(device) {
  for (Frame& frame : frames_) {
    frame.pool =
        make(gpu, vkCreateCommandPool, vkDestroyCommandPool,
             {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = gpu.queue_family()});
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = frame.pool.get(),
                                           .commandBufferCount = 1};
    check(vkAllocateCommandBuffers(gpu.device(), &info, &frame.commands), "allocate a command buffer");
    frame.fence = make(gpu, vkCreateFence, vkDestroyFence, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
    frame.queries = make(gpu, vkCreateQueryPool, vkDestroyQueryPool,
                         {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                          .queryType = VK_QUERY_TYPE_TIMESTAMP,
                          .queryCount = kMostTimestamps});
  }
}

FrameRing::~FrameRing() {
  vkQueueWaitIdle(gpu_.queue());
  if (device_ != nullptr) mf_device_finish_frames(device_);
}

void FrameRing::wait(Frame& frame) {
  if (!std::exchange(frame.is_in_flight, false)) return;
  VkFence fence = frame.fence.get();
  check(vkWaitForFences(gpu_.device(), 1, &fence, VK_TRUE, UINT64_MAX), "wait for a frame");
  check(vkResetFences(gpu_.device(), 1, &fence), "reset a fence");
}

void FrameRing::read_times(const Frame& frame) {
  finished_seconds_.clear();
  if (!frame.has_run || frame.timestamp_count == 0) return;
  std::array<uint64_t, kMostTimestamps> ticks{};
  check(vkGetQueryPoolResults(gpu_.device(), frame.queries.get(), 0, frame.timestamp_count, sizeof(ticks),
                              ticks.data(), sizeof(uint64_t), VK_QUERY_RESULT_64_BIT),
        "read timestamps");
  for (uint32_t i = 1; i < frame.timestamp_count; ++i)
    finished_seconds_.push_back(static_cast<double>(ticks.at(i) - ticks.at(i - 1)) *
                                gpu_.properties().limits.timestampPeriod * 1e-9);
}

VkCommandBuffer FrameRing::begin() {
  ++number_;
  Frame& frame = current();
  wait(frame);
  read_times(frame);
  if (device_ != nullptr)
    check(mf_device_begin_frame(device_, number_, number_ - std::min<uint64_t>(number_, kFramesInFlight)));

  frame.has_run = false;
  frame.timestamp_count = 0;
  check(vkResetCommandPool(gpu_.device(), frame.pool.get(), 0), "reset a command pool");
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  check(vkBeginCommandBuffer(frame.commands, &info), "begin a command buffer");
  return frame.commands;
}

void FrameRing::timestamp() {
  Frame& frame = current();
  if (gpu_.properties().limits.timestampComputeAndGraphics == VK_FALSE ||
      frame.timestamp_count == kMostTimestamps)
    return;
  if (frame.timestamp_count == 0)
    vkCmdResetQueryPool(frame.commands, frame.queries.get(), 0, kMostTimestamps);
  vkCmdWriteTimestamp(frame.commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, frame.queries.get(),
                      frame.timestamp_count++);
}

void FrameRing::submit(VkSemaphore wait, VkSemaphore signal) {
  Frame& frame = current();
  check(vkEndCommandBuffer(frame.commands), "end a command buffer");
  const VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .waitSemaphoreCount = wait != VK_NULL_HANDLE ? 1U : 0U,
                          .pWaitSemaphores = &wait,
                          .pWaitDstStageMask = &stage,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &frame.commands,
                          .signalSemaphoreCount = signal != VK_NULL_HANDLE ? 1U : 0U,
                          .pSignalSemaphores = &signal};
  check(vkQueueSubmit(gpu_.queue(), 1, &info, frame.fence.get()), "submit a frame");
  frame.is_in_flight = true;
  frame.has_run = true;
}

void FrameRing::finish() {
  for (Frame& frame : frames_) wait(frame);
  if (device_ != nullptr) check(mf_device_finish_frames(device_));
}

}  // namespace midframe::host
