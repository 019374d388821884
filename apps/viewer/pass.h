// One of the viewer's own compute shaders, with images as its only bindings.
#pragma once

#include <span>
#include <string_view>

#include "host/frame_ring.h"
#include "host/resources.h"

namespace midframe::viewer {

class Pass {
 public:
  // The first bindings are written, and the rest are read.
  Pass(const host::Gpu& gpu, std::string_view shader, uint32_t written_count, uint32_t read_count);

  // Once in a frame. A thread for each pixel of `size`; the images are in the layouts that they will be used
  // in.
  void record(VkCommandBuffer commands, uint64_t frame, std::initializer_list<const host::Texture*> images,
              std::span<const std::byte> constants, VkExtent2D size) const;

 private:
  const host::Gpu& gpu_;
  std::vector<VkDescriptorSetLayoutBinding> bindings_;
  host::Object<VkDescriptorSetLayout> set_layout_;
  host::Object<VkPipelineLayout> layout_;
  host::Object<VkPipeline> pipeline_;
  host::Object<VkDescriptorPool> pool_;
  std::array<VkDescriptorSet, host::FrameRing::kFramesInFlight> sets_{};
};

}  // namespace midframe::viewer
