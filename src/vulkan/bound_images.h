// A run's images and tensors as kernels can reach them: a buffer's in place, the host's through dense copies.
#pragma once

#include <optional>
#include <tuple>
#include <vector>

#include "vulkan/services.h"

namespace mf::vulkan {

class BoundImages {
 public:
  BoundImages(Services services, const Plan& plan);

  // Where the next run keeps its copies.
  void copy_into(Workspace& workspace);
  // Uploads the host's inputs, and says whether kernels would be told anything else than in the run before.
  // Fails, naming the image, on one that the device cannot bind.
  // With `exposes_guards`, for tests, a buffer's range goes on past its end: drivers drop writes beyond a
  // range.
  bool take(std::span<const Binding> bindings, bool exposes_guards);
  // Copies results into the host's outputs. Where the job may be repeated on the CPU, a failure spares its
  // inputs.
  void give_back(std::span<const Binding> bindings);

  // As taken, but with each image's offset counted from the start of its range.
  [[nodiscard]] std::span<const Binding> bindings() const { return bindings_; }
  [[nodiscard]] std::span<const Reach> reaches() const { return reaches_; }

 private:
  // Everything about a binding that ends up in recorded commands.
  using Signature = std::tuple<uint64_t, int64_t, int64_t, int64_t, int64_t, int, ElementType, float>;

  void take_image(const PlanValue& value, const Image& image);
  void take_tensor(const PlanValue& value, const TensorMemory& tensor);
  [[nodiscard]] bool is_output(const PlanValue& value) const;

  Services services_;
  const Plan& plan_;
  std::vector<Binding> bindings_;
  std::vector<Reach> reaches_;
  std::span<std::optional<Memory>> copies_;
  std::vector<const Memory*> memories_;
  std::vector<Signature> signatures_;
};

}  // namespace mf::vulkan
