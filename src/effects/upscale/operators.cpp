#include "effects/upscale/operators.h"

#include "effects/upscale/cpu_kernels.h"

namespace mf::op {
namespace {

void expect_nss_inputs(const Operands& operands) {
  operands.expect_count(nss::kInputCount, nss::kInputCount);
  operands.expect(nss::kColor, ValueKind::kImage, 2);
  operands.expect(nss::kMotion, ValueKind::kImage, 2);
  operands.expect(nss::kExposure, ValueKind::kDense, 3);
  operands.expect_type(nss::kState, ElementType::kInt32);
  operands.expect_type(nss::kNextState, ElementType::kInt32);
}

ImageTraits nss_traits(const char* name) {
  return {.name = name, .access = ImageTraits::Access::kWhole, .cpu_scratch_bytes = cpu::NssPatch::kBytes};
}

}  // namespace

ImageTraits NssPrepare::traits() { return nss_traits("nss_prepare"); }
ImageTraits NssResolve::traits() { return nss_traits("nss_resolve"); }

Value NssPrepare::infer(const Operands& operands) const {
  expect_nss_inputs(operands);
  operands.expect(nss::kDepthOrHeads, ValueKind::kImage, 2);
  return {.shape = {1, height, width, nss::kInputChannels}, .type = ElementType::kInt8};
}

Value NssResolve::infer(const Operands& operands) const {
  expect_nss_inputs(operands);
  operands.expect_type(nss::kDepthOrHeads, ElementType::kInt8);
  const Shape& heads = operands.shape(nss::kDepthOrHeads, ValueKind::kTensor, 4);
  require(heads[2] == network_width && heads[3] == int64_t{nss::kHeads} * nss::kHeadChannels,
          operands.describe(nss::kDepthOrHeads), ", which is not the network's outputs side by side");
  return {.kind = ValueKind::kImage, .shape = {height, width}};
}

}  // namespace mf::op
