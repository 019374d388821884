#include "compiler/fill.h"

#include "ir/reference_tensors.h"

namespace mf {

Tensor fill_element(double fill, ElementType type) {
  if (is_float(type)) return Tensor::from_floats({}, {static_cast<float>(fill)}, type);
  reference::Array element{.integers = {0}, .type = type};
  reference::set_real(element, 0, fill);
  return Tensor::from_integers({}, element.integers, type);
}

}  // namespace mf
