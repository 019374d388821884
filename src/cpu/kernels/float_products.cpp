#include "cpu/kernels/primitives.h"
#include "cpu/kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

void multiply(const Product& product) { multiply_with<FloatArithmetic>(product); }
void multiply_depthwise(const Product& product) { multiply_with<DepthwiseArithmetic>(product); }

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
