#include "backends/gpu/executor/conversions.h"

#include <bit>

#include "base/arithmetic.h"

namespace mf::gpu {

bool may_be_converted(const PlanValue& value) {
  return value.is_bound_tensor() || (value.kind == ValueKind::kDense && value.extent.area() == 1);
}

bool fills_tensor(const Plan& plan, const Conversion& conversion) {
  const PlanValue& value = plan.values[conversion.value];
  return value.kind == ValueKind::kDense || value.binding < plan.input_count;
}

Kernel conversion_kernel(bool fills_tensor) {
  return {.code = fills_tensor ? "image_to_tensor" : "tensor_to_image", .has_textures = true};
}

// These match kernels/picture.slang and its two users.
ConversionLaunch conversion_launch(const Conversion& conversion, const Image& image, ElementType type,
                                   bool fills_tensor) {
  constexpr Extent kGroup{32, 4};
  constexpr int64_t kGroupsAcross = 4096;
  const PictureShape& shape = conversion.shape;
  ConversionLaunch launch{{.region = image.extent.rect(), .image_size = image.extent}};
  Parameters& parameters = launch.parameters;
  (fills_tensor ? parameters.inputs[0] : parameters.output) = image_operand(image);
  parameters.inputs[1] = std::bit_cast<Parameters::Operand>(conversion.scale);
  parameters.inputs[2] = std::bit_cast<Parameters::Operand>(conversion.bias);
  parameters.inputs[3] = {shape.extent.width, shape.extent.height, shape.channels,
                          static_cast<int32_t>(type) | (shape.channels_are_last ? 8 : 0) |
                              (conversion.must_be_positive ? 16 : 0)};
  if (fills_tensor) {
    const int64_t bytes = shape.extent.area() * shape.channels * static_cast<int64_t>(size_of(type));
    const int64_t groups = ceil_div(ceil_div(bytes, sizeof(uint32_t)), kGroup.area());
    launch.groups = {static_cast<uint32_t>(std::min(groups, kGroupsAcross)),
                     static_cast<uint32_t>(ceil_div(groups, kGroupsAcross)), 1};
  } else {
    launch.groups = {static_cast<uint32_t>(ceil_div(image.extent.width, kGroup.width)),
                     static_cast<uint32_t>(ceil_div(image.extent.height, kGroup.height)), 1};
  }
  return launch;
}

}  // namespace mf::gpu
