#include "cpu/kernels/primitives.h"
#include "cpu/kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

template <bool kIsDepthwise>
struct FloatArithmetic {
  using Input = float;
  using Weights = Vector;
  static constexpr int kMaxRows = 8;
  static constexpr bool kHasEpilogue = true;
  static constexpr bool kFetchesAhead = !kIsDepthwise;

  static HWY_INLINE Vector prepare(Vector weights) { return weights; }
  static HWY_INLINE Vector add_product(const float* input, int vector, Vector weights, Vector sum) {
    return hn::MulAdd(kIsDepthwise ? hn::LoadU(kFloats, input + vector * kLanes) : hn::Set(kFloats, *input),
                      weights, sum);
  }
};

}  // namespace

void multiply(const Product& product) { multiply_with<FloatArithmetic<false>>(product); }
void multiply_depthwise(const Product& product) { multiply_with<FloatArithmetic<true>>(product); }

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
