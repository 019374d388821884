// Convolutions with any number of spatial axes, for floats and for integers.
#pragma once

#include <functional>

#include "import/lowering/windows.h"

namespace mf::lowering {

struct Convolution {
  ValueId input = kAbsent;    // [batch, channels, spatial...]
  ValueId weights = kAbsent;  // [out, in / groups, spatial...]
  Window window;
  int64_t groups = 1;
};

Convolution read_convolution(Emitter& g, const NodeReader& node, ValueId input, ValueId weights);

// Of a window with two axes.
op::Conv plane_geometry(const Window& window, int64_t groups);

// For known weights. `plane` gets an equivalent convolution of two spatial axes: its input, its constant
// weights and its geometry. `zero` is the input's value in the padding.
using PlaneConvolution = std::function<ValueId(ValueId, ValueId, const op::Conv&)>;
ValueId convolve_as_planes(Emitter& g, Convolution conv, double zero, const PlaneConvolution& plane);

// For any weights. `multiply` is the matrix product.
ValueId convolve_as_product(Emitter& g, const Convolution& conv,
                            const std::function<ValueId(ValueId, ValueId)>& multiply);

// Of floats, in the better of those two ways. The bias may be absent.
ValueId convolve(Emitter& g, const Convolution& conv, ValueId bias);

// The bias may be absent.
void check_bias(Emitter& g, ValueId bias, int64_t outputs);

// In transposed_convolution.cpp.
ValueId conv_transpose(Emitter& g, NodeReader& node);

}  // namespace mf::lowering
