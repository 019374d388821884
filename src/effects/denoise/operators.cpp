#include "effects/denoise/operators.h"

#include "base/arithmetic.h"

namespace mf::op {

Value Encode::infer(const Operands& operands) const {
  operands.expect_count(2, 4);
  require(sources.size() + 1 == operands.count(), "each image needs one description");
  operands.expect(0, ValueKind::kDense, 3);
  for (size_t i = 1; i < operands.count(); ++i) {
    const Shape& image = operands.shape(i, ValueKind::kImage, 2);
    require(image == operands.shape(1, ValueKind::kImage, 2), "the images differ in size");
    require(image[0] <= height && image[1] <= width, "the images exceed the padded size");
  }
  return {.shape = {1, 3 * std::ssize(sources), height, width}};
}

Extent Encode::extent_for(Extent images) const {
  return {round_up(images.width, size_multiple), round_up(images.height, size_multiple)};
}

Value Decode::infer(const Operands& operands) const {
  operands.expect_count(2, 3);
  const Shape& input = operands.shape(0, ValueKind::kTensor, 4);
  operands.expect_floats(0);
  operands.expect(1, ValueKind::kDense, 3);
  const Shape image{height, width};
  require(input[0] == 1 && input[1] == 3, "an image is made from 3 channels, but ", operands.describe(0));
  require(input[2] >= image[0] && input[3] >= image[1], operands.describe(0),
          ", which is smaller than the image");
  require(!is_alpha || operands.count() == 3, "the alpha image is missing");
  require(operands.count() == 2 || operands.shape(2, ValueKind::kImage, 2) == image,
          "the alpha image differs in size");
  return {.kind = ValueKind::kImage, .shape = image};
}

int Decode::written_channels(int output, int last_input) const {
  return last_input > alpha_channel ? output : std::min(output, 3);
}

}  // namespace mf::op
