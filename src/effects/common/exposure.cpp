#include "effects/common/exposure.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace mf {
namespace op {

Value CellLuminance::infer(const Operands& operands) {
  operands.expect_count(2, 2);
  const Shape& image = operands.shape(0, ValueKind::kImage, 2);
  operands.expect(1, ValueKind::kParameter, 0);
  return {.kind = ValueKind::kDense,
          .shape = {exposure::kPlanes, ceil_div(image[0], exposure::kCellSize),
                    ceil_div(image[1], exposure::kCellSize)}};
}

Extent CellLuminance::extent_for(Extent images) {
  return {ceil_div(images.width, exposure::kCellSize), ceil_div(images.height, exposure::kCellSize)};
}

Value Exposure::infer(const Operands& operands) {
  operands.expect_count(2, 2);
  operands.expect(0, ValueKind::kDense, 3);
  operands.expect(1, ValueKind::kParameter, 0);
  return {.kind = ValueKind::kDense, .shape = {exposure::kPlanes, 1, 1}};
}

}  // namespace op

int exposure_step(const Plan& plan) {
  const auto is_exposure = [](const Step& step) {
    const auto* image = std::get_if<op::Image>(&step.operation);
    return image != nullptr && image->as<op::Exposure>() != nullptr;
  };
  return static_cast<int>(std::ranges::find_if(plan.steps, is_exposure) - plan.steps.begin());
}

Conversion exposure_conversion(const Plan& plan, Image image) {
  const int value = plan.steps[exposure_step(plan)].output;
  image.extent = {1, 1};
  return {.value = value, .shape = {image.extent}, .image = std::move(image), .must_be_positive = true};
}

}  // namespace mf
