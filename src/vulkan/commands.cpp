#include "vulkan/commands.h"

#include <chrono>

namespace mf::vulkan {
namespace {

constexpr VkPipelineStageFlags kOurStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kOurWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

}  // namespace

void CommandWriter::barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
                            VkAccessFlags accessed) const {
  const VkMemoryBarrier memory{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = written, .dstAccessMask = accessed};
  vk_.vkCmdPipelineBarrier(buffer_, from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void CommandWriter::barrier() const {
  barrier(kOurStages, kOurWrites, kOurStages,
          kOurWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
}

void CommandWriter::compute_barrier() const {
  barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
          VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_SHADER_READ_BIT);
}

void CommandWriter::copy(VkBuffer source, uint64_t source_offset, VkBuffer destination,
                         uint64_t destination_offset, uint64_t bytes) const {
  const VkBufferCopy range{source_offset, destination_offset, bytes};
  vk_.vkCmdCopyBuffer(buffer_, source, destination, 1, &range);
}

void CommandWriter::barrier_for_host() const {
  barrier(kOurStages, kOurWrites, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

void CommandWriter::fill(const VkDescriptorBufferInfo& range, uint32_t word) const {
  vk_.vkCmdFillBuffer(buffer_, range.buffer, range.offset, range.range, word);
}

double seconds_between(const Adapter& adapter, uint64_t first, uint64_t second) {
  const uint64_t mask = ~uint64_t{0} >> (64 - adapter.timestamp_bits);
  return static_cast<double>((second - first) & mask) * adapter.properties.limits.timestampPeriod * 1e-9;
}

Commands::Commands(std::shared_ptr<const Context> context, uint32_t timestamp_capacity)
    : CommandWriter(context->vk(), VK_NULL_HANDLE), context_(std::move(context)) {
  const DeviceFunctions& vk = context_->vk();
  pool_ = {*context_, vk.vkCreateCommandPool, vk.vkDestroyCommandPool,
           VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                   .queueFamilyIndex = context_->adapter().queue_family},
           "create a command pool"};
  fence_ = {*context_, vk.vkCreateFence, vk.vkDestroyFence,
            VkFenceCreateInfo{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "create a fence"};
  const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                         .commandPool = pool_.get(),
                                         .commandBufferCount = 1};
  VkCommandBuffer buffer = VK_NULL_HANDLE;
  check(vk.vkAllocateCommandBuffers(context_->device(), &info, &buffer), "allocate a command buffer");
  write_to(buffer);
  if (timestamp_capacity == 0 || context_->adapter().timestamp_bits == 0) return;
  queries_ = {*context_, vk.vkCreateQueryPool, vk.vkDestroyQueryPool,
              VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                    .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                    .queryCount = timestamp_capacity},
              "create timestamps"};
  ticks_.resize(timestamp_capacity);
  intervals_.resize(timestamp_capacity);
}

void Commands::begin() {
  const DeviceFunctions& vk = context_->vk();
  check(vk.vkResetCommandPool(context_->device(), pool_.get(), 0), "reset a command pool");
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vk.vkBeginCommandBuffer(handle(), &info), "begin a command buffer");
  timestamp_count_ = 0;
  barrier();
}

void Commands::submit() {
  barrier_for_host();
  check(context_->vk().vkEndCommandBuffer(handle()), "end a command buffer");
  submit_again();
}

void Commands::submit_again() {
  VkFence fence = fence_.get();
  check(context_->vk().vkResetFences(context_->device(), 1, &fence), "reset a fence");
  context_->submit(handle(), fence);
  is_pending_ = true;
}

void Commands::wait() {
  if (!std::exchange(is_pending_, false)) return;
  VkFence fence = fence_.get();
  // Waking from a driver's sleep took 0.15 to 0.6 ms, and even yielding 0.03; so a frame's wait polls.
  constexpr auto kLongestPoll = std::chrono::milliseconds(20);
  bool polls = context_->adapter().info.kind != DeviceKind::kSoftwareGpu;
  for (const auto end = std::chrono::steady_clock::now() + kLongestPoll; polls;) {
    polls = context_->vk().vkGetFenceStatus(context_->device(), fence) == VK_NOT_READY &&
            std::chrono::steady_clock::now() < end;
  }
  check(context_->vk().vkWaitForFences(context_->device(), 1, &fence, VK_TRUE, UINT64_MAX),
        "finish the work");
}

void Commands::drain() noexcept {
  VkFence fence = fence_.get();
  if (std::exchange(is_pending_, false))
    context_->vk().vkWaitForFences(context_->device(), 1, &fence, VK_TRUE, UINT64_MAX);
}

void Commands::timestamp() {
  if (timestamp_count_ == ticks_.size()) return;
  if (timestamp_count_ == 0)
    context_->vk().vkCmdResetQueryPool(handle(), queries_.get(), 0, static_cast<uint32_t>(ticks_.size()));
  context_->vk().vkCmdWriteTimestamp(handle(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_.get(),
                                     timestamp_count_++);
}

std::span<const double> Commands::read_intervals() {
  const uint32_t count = timestamp_count_;
  if (count == 0) return {};
  check(context_->vk().vkGetQueryPoolResults(context_->device(), queries_.get(), 0, count,
                                             count * sizeof(uint64_t), ticks_.data(), sizeof(uint64_t),
                                             VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read timestamps");
  for (uint32_t i = 0; i + 1 < count; ++i)
    intervals_[i] = seconds_between(context_->adapter(), ticks_[i], ticks_[i + 1]);
  return std::span(intervals_).first(count - 1);
}

}  // namespace mf::vulkan
