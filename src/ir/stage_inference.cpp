#include "ir/stage_inference.h"

#include "base/arithmetic.h"
#include "ir/nss.h"

namespace mf {
namespace {

void expect_nss_inputs(const Operands& operands) {
  operands.expect_count(nss::kInputCount, nss::kInputCount);
  operands.expect(nss::kColor, ValueKind::kImage, 2);
  operands.expect(nss::kMotion, ValueKind::kImage, 2);
  operands.expect(nss::kExposure, ValueKind::kDense, 3);
  operands.expect_type(nss::kState, ElementType::kInt32);
  operands.expect_type(nss::kNextState, ElementType::kInt32);
}

}  // namespace

Value infer_stage(const op::CellLuminance& /*cells*/, const Operands& operands) {
  operands.expect_count(2, 2);
  const Shape& image = operands.shape(0, ValueKind::kImage, 2);
  operands.expect(1, ValueKind::kParameter, 0);
  return {.kind = ValueKind::kDense,
          .shape = {exposure::kPlanes, ceil_div(image[0], exposure::kCellSize),
                    ceil_div(image[1], exposure::kCellSize)}};
}

Value infer_stage(const op::Exposure& /*exposure*/, const Operands& operands) {
  operands.expect_count(2, 2);
  operands.expect(0, ValueKind::kDense, 3);
  operands.expect(1, ValueKind::kParameter, 0);
  return {.kind = ValueKind::kDense, .shape = {exposure::kPlanes, 1, 1}};
}

Value infer_stage(const op::Encode& encode, const Operands& operands) {
  operands.expect_count(2, 4);
  require(encode.sources.size() + 1 == operands.count(), "each image needs one description");
  operands.expect(0, ValueKind::kDense, 3);
  for (size_t i = 1; i < operands.count(); ++i) {
    const Shape& image = operands.shape(i, ValueKind::kImage, 2);
    require(image == operands.shape(1, ValueKind::kImage, 2), "the images differ in size");
    require(image[0] <= encode.height && image[1] <= encode.width, "the images exceed the padded size");
  }
  return {.shape = {1, 3 * std::ssize(encode.sources), encode.height, encode.width}};
}

Value infer_stage(const op::Decode& decode, const Operands& operands) {
  operands.expect_count(2, 3);
  const Shape& input = operands.shape(0, ValueKind::kTensor, 4);
  operands.expect_floats(0);
  operands.expect(1, ValueKind::kDense, 3);
  const Shape image{decode.height, decode.width};
  require(input[0] == 1 && input[1] == 3, "an image is made from 3 channels, but ", operands.describe(0));
  require(input[2] >= image[0] && input[3] >= image[1], operands.describe(0),
          ", which is smaller than the image");
  require(!decode.is_alpha || operands.count() == 3, "the alpha image is missing");
  require(operands.count() == 2 || operands.shape(2, ValueKind::kImage, 2) == image,
          "the alpha image differs in size");
  return {.kind = ValueKind::kImage, .shape = image};
}

Value infer_stage(const op::NssPrepare& prepare, const Operands& operands) {
  expect_nss_inputs(operands);
  operands.expect(nss::kDepthOrHeads, ValueKind::kImage, 2);
  return {.shape = {1, prepare.height, prepare.width, nss::kInputChannels}, .type = ElementType::kInt8};
}

Value infer_stage(const op::NssResolve& resolve, const Operands& operands) {
  expect_nss_inputs(operands);
  operands.expect_type(nss::kDepthOrHeads, ElementType::kInt8);
  const Shape& heads = operands.shape(nss::kDepthOrHeads, ValueKind::kTensor, 4);
  require(heads[2] == resolve.network_width && heads[3] == int64_t{nss::kHeads} * nss::kHeadChannels,
          operands.describe(nss::kDepthOrHeads), ", which is not the network's outputs side by side");
  return {.kind = ValueKind::kImage, .shape = {resolve.height, resolve.width}};
}

}  // namespace mf
