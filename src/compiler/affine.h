// A scale and an offset for each channel, which a layer before can take into its weights.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/function.h"
#include "ir/tensor.h"

namespace mf {

struct Affine {
  std::vector<float> scale;
  std::vector<float> offset;

  void apply(std::vector<float>& values) const;
  // The first axis is the channel. Scaled weights are fp32, so that they are rounded once at most.
  [[nodiscard]] std::shared_ptr<const Tensor> scaled_weights(std::shared_ptr<const Tensor> weights) const;
};

// What the function does to its first operand, or else its second, when the other is constant. Empty if that
// is not affine, or not finite.
std::optional<Affine> as_affine(Function function, bool varies_first, const std::vector<float>& constant);

}  // namespace mf
