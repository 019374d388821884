// A run's images and tensors where kernels can reach them, by way of copies where they cannot.
#pragma once

#include "webgpu/buffer.h"
#include "webgpu/dispatches.h"

namespace mf::webgpu {

class ReachedBindings {
 public:
  ReachedBindings(std::shared_ptr<Context> context, const Plan& plan);

  void take(std::span<const Binding> bindings);
  // Copies results to host memory.
  void give_back(std::span<const Binding> bindings);

  // With each image's offset counted from the start of its range.
  [[nodiscard]] std::span<const Binding> bindings() const { return bindings_; }
  [[nodiscard]] std::span<const Reach> reaches() const { return ranges_; }

 private:
  DeviceBuffer& copy_for(int binding, uint64_t bytes);
  void take_image(const PlanValue& value, const Image& image);
  void take_tensor(const PlanValue& value, const TensorMemory& tensor);
  void part_from_later_outputs(int binding);
  void copy(const Reach& from, const Reach& to);

  std::shared_ptr<Context> context_;
  const Plan& plan_;
  std::vector<Binding> bindings_;
  std::vector<Reach> ranges_;
  std::vector<std::pair<int, Reach>> moved_outputs_;  // Each with where it belongs.
  std::vector<std::unique_ptr<DeviceBuffer>> copies_;
  std::vector<std::byte> rows_;
};

}  // namespace mf::webgpu
