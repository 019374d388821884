// The host's images and tensors in descriptor sets, of which each unfinished recording has its own.
#pragma once

#include <optional>
#include <vector>

#include "runtime/recorder.h"
#include "vulkan/bound_plan.h"

namespace mf::vulkan {

// Whether kernels may read and write the host's VkImages.
bool reaches_textures(const Adapter& adapter);

// Allocates nothing after construction.
class FrameBindings {
 public:
  struct Bound {
    Dispatch dispatch;
    gpu::SlotAddresses addresses{};
  };
  struct BoundConversion {
    Dispatch dispatch;
    gpu::Parameters parameters;
    std::array<uint32_t, 3> groups{};
  };

  FrameBindings(const Services& services, const BoundPlan& bound, size_t slot_count);

  // Finds what kernels will be told. Fails, naming the image or tensor, on one that the device cannot use.
  void take(const Recording& recording);
  // Writes the slot's sets for what was taken.
  void write(size_t slot, const Recording& recording, uint64_t frame);

  // As taken, but with each image's offset counted from the start of its range.
  [[nodiscard]] std::span<const Binding> bindings() const { return bindings_; }
  // Null for a step whose slots never change.
  [[nodiscard]] const Bound* step(int index) const {
    return uses_[index] >= 0 ? &steps_[uses_[index]].bound : nullptr;
  }
  [[nodiscard]] const BoundConversion& conversion(size_t index) const { return conversions_[index].bound; }
  [[nodiscard]] const std::optional<StandInImage>& stand_in() const { return stand_in_; }

 private:
  struct ChangingStep {
    int index = 0;
    VkPipeline with_textures = VK_NULL_HANDLE;
    Bound bound;
  };
  struct TakenConversion {
    Image image;
    Reach reach;
    BoundConversion bound;
  };

  void compile(Pipelines& pipelines);
  [[nodiscard]] Reach take_buffer(const Borrowed& buffer, uint64_t offset, uint64_t bytes,
                                  const std::string& name) const;
  [[nodiscard]] Reach take_image(Image& image, const std::string& name) const;
  [[nodiscard]] Reach take_tensor(const TensorMemory& tensor, const PlanValue& value) const;
  [[nodiscard]] TextureSlots stand_ins() const;
  void write_step(size_t set, ChangingStep& step);
  void write_conversion(size_t set, const Conversion& conversion, TakenConversion& taken);

  const Context& context_;
  const BoundPlan& bound_;
  const Plan& plan_;
  std::vector<Binding> bindings_;
  std::vector<Reach> reaches_;
  std::vector<int> uses_;  // For each step, its place in steps_, or -1.
  std::vector<ChangingStep> steps_;
  std::vector<TakenConversion> conversions_;
  VkPipeline to_tensor_ = VK_NULL_HANDLE;
  VkPipeline to_image_ = VK_NULL_HANDLE;
  std::optional<StandInImage> stand_in_;
  // For each slot: one for each changing step, then one for each conversion.
  std::optional<DescriptorSets> buffer_sets_;
  std::optional<DescriptorSets> texture_sets_;
};

}  // namespace mf::vulkan
