// A run's images and tensors where kernels can reach them, by way of copies where they cannot.
#pragma once

#include "webgpu/buffer.h"
#include "webgpu/pipelines.h"

namespace mf::webgpu {

class ReachedBindings {
 public:
  ReachedBindings(std::shared_ptr<Context> context, const Plan& plan);

  void take(std::span<const Binding> bindings);
  // Copies results to host memory.
  void give_back(std::span<const Binding> bindings);

  // With each image's offset counted from the start of its range.
  [[nodiscard]] std::span<const Binding> bindings() const { return bindings_; }
  [[nodiscard]] const Range& range(int binding) const { return ranges_[binding]; }

 private:
  DeviceBuffer& copy_for(int binding, uint64_t bytes);
  void take_image(const PlanValue& value, const Image& image);
  void take_tensor(const PlanValue& value, const TensorMemory& tensor);
  void part_from_outputs(int input);

  std::shared_ptr<Context> context_;
  const Plan& plan_;
  std::vector<Binding> bindings_;
  std::vector<Range> ranges_;
  std::vector<std::unique_ptr<DeviceBuffer>> copies_;
  std::vector<std::byte> rows_;
};

}  // namespace mf::webgpu
