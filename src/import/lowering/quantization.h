// Between floats and integers that stand for them, and sums of products of such integers.
#pragma once

#include <optional>

#include "import/lowering/convolution.h"

namespace mf::lowering {

// Stands for (values - zero) * scale. The zero may be absent, and so may a scale that nothing needs.
struct Quantized {
  ValueId values = kAbsent;
  ValueId scale = kAbsent;
  ValueId zero = kAbsent;
};

// What real numbers are to become.
struct Quantization {
  ValueId scale = kAbsent;
  ValueId zero = kAbsent;
  ElementType type = ElementType::kUint8;
  // The real numbers are first clipped to these.
  float lowest = -kInfinity;
  float highest = kInfinity;
};

// In these two, the scale and the zero broadcast to the values. The first gives fp32.
ValueId dequantize(Emitter& g, const Quantized& x);
ValueId quantize(Emitter& g, ValueId x, const Quantization& target);

// These sum exactly, and give int32 unless there is a target. The weights' scale and zero are single or one
// for each output channel. The bias is int32, or absent. Constant weights take the 8-bit kernels.
ValueId convolve_integers(Emitter& g, Convolution conv, const Quantized& x, const Quantized& weights,
                          ValueId bias, const std::optional<Quantization>& target);
// As NumPy's matmul, with the columns of `b` as output channels.
ValueId multiply_integers(Emitter& g, const Quantized& a, const Quantized& b, ValueId bias,
                          const std::optional<Quantization>& target);

// Where `quantizer` is a QuantizeLinear whose input comes from DequantizeLinear nodes by way of an operator
// that has an 8-bit form: that form's result. Otherwise kAbsent.
ValueId without_floats(Emitter& g, const NodeReader& quantizer, const Quantization& target);

}  // namespace mf::lowering
