#include "import/lowering/convolution.h"

#include "import/lowering/resampling.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

int narrowed(int64_t size) {
  require(size <= INT32_MAX / 4, "the padding ", size, " is out of range");
  return static_cast<int>(size);
}

// The output's axes, and then the filter's.
ValueId windows_of(Emitter& g, const Convolution& conv) {
  const int rank = g.rank(conv.input);
  Ints pads(2 * rank);
  for (int axis = 2; axis < rank; ++axis) {
    pads[axis] = conv.window[axis - 2].before;
    pads[rank + axis] = conv.window[axis - 2].after;
  }
  ValueId windows = pad(g, conv.input, pads);
  for (int axis = 2; axis < rank; ++axis) {
    const WindowAxis& each = conv.window[axis - 2];
    windows = g.emit(op::Windows{axis, each.size, each.stride, each.dilation}, {windows});
  }
  return windows;
}

// Each channel has one small filter of its own, as where a tracker correlates a template with a picture.
bool is_small_depthwise(Emitter& g, const Convolution& conv) {
  constexpr int64_t kMostTaps = 64;
  const Shape filter = g.shape(conv.weights);
  const int64_t taps = extent_product(filter, 2);
  return conv.groups > 1 && filter[0] == conv.groups && filter[1] == 1 && taps > 1 && taps <= kMostTaps;
}

// As a product of matrices, this would have one row, and copy the input once for each tap.
ValueId convolve_tap_by_tap(Emitter& g, const Convolution& conv) {
  const int rank = g.rank(conv.input);
  const ValueId windows = windows_of(g, conv);
  const Shape result = part_of(g.shape(windows), 0, rank);
  const int64_t taps = extent_product(g.shape(conv.weights), 2);
  const ValueId weights = g.reshape(conv.weights, {conv.groups, taps});
  const auto term = [&](int64_t tap) {
    const ValueId weight = g.along(g.reshape(g.slice(weights, 1, tap, 1), {conv.groups}), 1, rank);
    ValueId inputs = windows;
    for (int axis = rank - 3; axis >= 0; tap /= conv.window[axis--].size)
      inputs = g.slice(inputs, rank + axis, tap % conv.window[axis].size, 1);
    const ValueId product = g.mul(g.reshape(inputs, result), weight);
    g.keep_precision(product);
    return product;
  };
  ValueId sum = term(0);
  for (int64_t tap = 1; tap < taps; ++tap) {
    g.keep_precision(sum);
    sum = g.add(sum, term(tap));
  }
  return sum;
}

ValueId conv_node(Emitter& g, NodeReader& node) {
  return convolve(g, read_convolution(g, node, node.input(0), node.input(1)), node.optional_input(2));
}

constexpr OperatorRow kConvolutionRows[] = {
    {"Conv", conv_node, "xxx",
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides",
     "one to three spatial axes; fastest with constant weights"},
    {"ConvTranspose", conv_transpose, "xxx",
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape output_padding output_shape "
     "pads strides",
     "one to three spatial axes; fastest with constant weights"},
};

}  // namespace

void check_bias(Emitter& g, ValueId bias, int64_t outputs) {
  if (bias == kAbsent) return;
  require(g.shape(bias) == Shape{outputs}, "'", g.name(bias), "' has ", g.count(bias), " elements for ",
          outputs, " output channels");
}

Convolution read_convolution(Emitter& g, const NodeReader& node, ValueId input, ValueId weights) {
  const Shape source = g.shape(input);
  const Shape filter = g.shape(weights);
  require(source.size() > 2 && filter.size() == source.size(), "the weights ", to_string(filter),
          " do not fit the input ", to_string(source));
  if (source.size() > 5) fail(Fault::kUnsupported, "more than three spatial axes are not supported");
  const int64_t groups = node.sizes("group", 1, 1, 1)[0];
  require(source[1] % groups == 0 && filter[0] % groups == 0, "the channels do not make ", groups, " groups");
  require(filter[1] == source[1] / groups, "'", g.name(weights), "' takes ",
          element_count({filter[1], groups}), " channels, but '", g.name(input), "' has ", source[1]);
  return {input, weights, read_window(node, part_of(filter, 2), source), groups};
}

op::Conv plane_geometry(const Window& window, int64_t groups) {
  const WindowAxis& y = window.at(0);
  const WindowAxis& x = window.at(1);
  return {{narrowed(y.stride), narrowed(x.stride)},
          {narrowed(y.dilation), narrowed(x.dilation)},
          {narrowed(y.before), narrowed(x.before), narrowed(y.after), narrowed(x.after)},
          static_cast<int>(groups)};
}

ValueId convolve_as_planes(Emitter& g, Convolution conv, double zero, const PlaneConvolution& plane) {
  const Shape in = g.shape(conv.input);
  const Shape filter = g.shape(conv.weights);
  if (conv.window.size() == 1) {
    conv.input = g.reshape(conv.input, {in[0], in[1], 1, in[2]});
    conv.weights = g.reshape(conv.weights, {filter[0], filter[1], 1, filter[2]});
    conv.window.insert(conv.window.begin(), WindowAxis{});
    const ValueId y = convolve_as_planes(g, conv, zero, plane);
    return g.reshape(y, {in[0], filter[0], g.extent(y, 3)});
  }
  if (conv.window.size() == 3) {
    // Positions in depth join the batch, and the taps in depth join the channels.
    const WindowAxis depth = conv.window.front();
    const ValueId slabs = g.emit(op::Windows{2, depth.size, depth.stride, depth.dilation},
                                 {pad_axis(g, conv.input, 2, depth.before, depth.after, zero)});
    const int64_t positions = g.extent(slabs, 2);
    conv.input = g.rearrange(slabs, g.shape(slabs), {0, 2, 1, 5, 3, 4},
                             {in[0] * positions, in[1] * depth.size, in[3], in[4]});
    conv.weights = g.reshape(conv.weights, {filter[0], filter[1] * depth.size, filter[3], filter[4]});
    conv.window.erase(conv.window.begin());
    const ValueId y = convolve_as_planes(g, conv, zero, plane);
    return g.transpose(g.reshape(y, joined({{in[0], positions}, part_of(g.shape(y), 1)})), {0, 2, 1, 3, 4});
  }
  return plane(conv.input, g.folded(conv.weights), plane_geometry(conv.window, conv.groups));
}

ValueId convolve_as_product(Emitter& g, const Convolution& conv,
                            const std::function<ValueId(ValueId, ValueId)>& multiply) {
  const int rank = g.rank(conv.input);
  const ValueId windows = windows_of(g, conv);
  std::vector<int> order{0, 1};
  for (int axis = 2; axis < rank; ++axis) order.push_back(rank + axis - 2);
  for (int axis = 2; axis < rank; ++axis) order.push_back(axis);
  const Shape spread = g.shape(windows);
  const Shape filter = g.shape(conv.weights);
  const int64_t depth = extent_product(filter, 1);
  const ValueId columns =
      g.rearrange(windows, spread, order, {spread[0], conv.groups, depth, extent_product(spread, 2, rank)});
  const ValueId rows = g.reshape(conv.weights, {conv.groups, filter[0] / conv.groups, depth});
  return g.reshape(multiply(rows, columns), joined({{spread[0], filter[0]}, part_of(spread, 2, rank)}));
}

ValueId convolve(Emitter& g, const Convolution& conv, ValueId bias) {
  const int64_t outputs = g.extent(conv.weights, 0);
  check_bias(g, bias, outputs);
  ValueId y = kAbsent;
  if (g.is_known(conv.weights)) {
    const ValueId constant_bias =
        g.folded(bias != kAbsent && g.is_known(bias) ? std::exchange(bias, kAbsent)
                                                     : g.expand(g.scalar_like(0, conv.weights), {outputs}));
    y = convolve_as_planes(g, conv, 0, [&](ValueId input, ValueId weights, const op::Conv& geometry) {
      return g.emit(geometry, {input, weights, constant_bias});
    });
  } else if (is_small_depthwise(g, conv)) {
    y = convolve_tap_by_tap(g, conv);
  } else {
    y = convolve_as_product(g, conv, [&](ValueId a, ValueId b) { return g.emit(op::MatMul{}, {a, b}); });
  }
  return bias == kAbsent ? y : g.add(y, g.along(bias, 1, g.rank(y)));
}

Rows convolution_operators() { return kConvolutionRows; }

}  // namespace mf::lowering
