#include "compiler/affine.h"

#include <algorithm>
#include <cmath>

namespace mf {

void Affine::apply(std::vector<float>& values) const {
  for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] * scale[i] + offset[i];
}

std::shared_ptr<const Tensor> Affine::scaled_weights(std::shared_ptr<const Tensor> weights) const {
  if (std::ranges::count(scale, 1.0F) == std::ssize(scale)) return weights;
  std::vector<float> elements = weights->to_floats();
  const auto row = static_cast<ptrdiff_t>(elements.size() / scale.size());
  auto next = elements.begin();
  for (const float factor : scale)
    next = std::transform(next, next + row, next, [&](float x) { return x * factor; });
  return std::make_shared<const Tensor>(Tensor::from_floats(weights->shape, elements));
}

std::optional<Affine> as_affine(Function function, bool varies_first, const std::vector<float>& constant) {
  Affine result;
  for (const float value : constant) {
    std::pair<float, float> terms{1, value};
    if (function == Function::kSub) {
      terms = varies_first ? std::pair{1.0F, -value} : std::pair{-1.0F, value};
    } else if (function == Function::kMul || (function == Function::kDiv && varies_first)) {
      terms = {function == Function::kMul ? value : 1 / value, 0.0F};
    } else if (function != Function::kAdd) {
      return std::nullopt;
    }
    if (!std::isfinite(terms.first) || !std::isfinite(terms.second)) return std::nullopt;
    result.scale.push_back(terms.first);
    result.offset.push_back(terms.second);
  }
  return result;
}

}  // namespace mf
