// The host's images and tensors in the bind groups of one recording.
#pragma once

#include "runtime/recorder.h"
#include "webgpu/bound_plan.h"

namespace mf::webgpu {

class FrameBindings {
 public:
  explicit FrameBindings(BoundPlan& bound);

  // Finds what kernels will be told. Fails, naming the image or tensor, on one that WebGPU would refuse.
  void take(const Recording& recording);
  // As taken, but with each image's offset counted from the start of its range.
  [[nodiscard]] std::span<const Binding> bindings() const { return bindings_; }
  void add_conversions(const Recording& recording, bool of_inputs);

  // Makes the bind groups for what was taken. They hold the host's resources, so they go once encoded.
  void bind(const Recording& recording, uint64_t frame);
  void unbind();

 private:
  struct TakenConversion {
    Image image;
    Slots slots;
    BoundKernel kernel;
  };

  [[nodiscard]] Reach take_buffer(const Borrowed& buffer, uint64_t offset, uint64_t bytes,
                                  const std::string& name) const;
  [[nodiscard]] Reach take_image(Image& image, const std::string& name) const;
  [[nodiscard]] Reach take_tensor(const TensorMemory& tensor, const PlanValue& value) const;
  void take_conversion(const Conversion& conversion, TakenConversion& taken) const;
  void check_apart(int step) const;

  BoundPlan& bound_;
  const Plan& plan_;
  std::vector<Binding> bindings_;
  std::vector<Reach> reaches_;
  std::vector<TakenConversion> conversions_;
  const Pipeline* to_tensor_ = nullptr;
  const Pipeline* to_image_ = nullptr;
};

}  // namespace mf::webgpu
