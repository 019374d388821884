#include "backends/gpu/vulkan/encoder.h"

#include "backends/gpu/vulkan/readback.h"

namespace mf::vulkan {
namespace {

constexpr VkPipelineStageFlags kOurStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kOurWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

}  // namespace

void Encoder::dispatch(const gpu::Pipeline& pipeline, size_t set, const gpu::ParameterWords& parameters,
                       const gpu::GroupRange& groups) {
  const auto& compiled = static_cast<const Pipeline&>(pipeline);
  vk_.vkCmdBindPipeline(commands_, VK_PIPELINE_BIND_POINT_COMPUTE, compiled.handle.get());
  sets_->record_binding(commands_, set, compiled.has_textures);
  vk_.vkCmdPushConstants(commands_, sets_->layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(parameters),
                         parameters.data());
  const auto& [first, count] = groups;
  if (first == decltype(groups.first){}) return vk_.vkCmdDispatch(commands_, count[0], count[1], count[2]);
  vk_.vkCmdDispatchBase(commands_, first[0], first[1], first[2], count[0], count[1], count[2]);
}

void Encoder::memory_barrier(VkPipelineStageFlags from, VkAccessFlags written, VkPipelineStageFlags to,
                             VkAccessFlags accessed) const {
  const VkMemoryBarrier memory{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = written, .dstAccessMask = accessed};
  vk_.vkCmdPipelineBarrier(commands_, from, to, 0, 1, &memory, 0, nullptr, 0, nullptr);
}

void Encoder::barrier() {
  memory_barrier(kOurStages, kOurWrites, kOurStages,
                 kOurWrites | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT);
}

void Encoder::compute_barrier() {
  memory_barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
                 VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                 VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_SHADER_READ_BIT);
}

void Encoder::barrier_for_host() const {
  memory_barrier(kOurStages, kOurWrites, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

void Encoder::clear(const gpu::BufferView& target) {
  vk_.vkCmdFillBuffer(commands_, buffer_of(target), target.offset, target.bytes, 0);
}

void Encoder::copy(const gpu::BufferView& source, const gpu::BufferView& target) {
  const VkBufferCopy range{source.offset, target.offset, source.bytes};
  vk_.vkCmdCopyBuffer(commands_, buffer_of(source), buffer_of(target), 1, &range);
}

void Encoder::start_clock(gpu::Readback& readback, size_t laps) {
  queries_ = static_cast<Readback&>(readback).queries();
  if (queries_ != VK_NULL_HANDLE)
    vk_.vkCmdResetQueryPool(commands_, queries_, 0, static_cast<uint32_t>(laps + 1));
  lap();
}

void Encoder::lap() {
  if (queries_ != VK_NULL_HANDLE)
    vk_.vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queries_, next_query_++);
}

void Encoder::push_label(const char* name) {
  const VkDebugUtilsLabelEXT label{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = name};
  if (instance_.has_labels()) instance_.vk().vkCmdBeginDebugUtilsLabelEXT(commands_, &label);
}

void Encoder::pop_label() {
  if (instance_.has_labels()) instance_.vk().vkCmdEndDebugUtilsLabelEXT(commands_);
}

void Encoder::finish(gpu::Readback& readback) {
  static_cast<Readback&>(readback).record_serial(commands_);
  barrier_for_host();
}

}  // namespace mf::vulkan
