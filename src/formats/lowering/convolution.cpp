#include "formats/lowering/convolution.h"

#include "base/arithmetic.h"
#include "formats/lowering/resampling.h"
#include "formats/lowering/table.h"

namespace mf::lowering {
namespace {

int narrowed(int64_t size) {
  require(size <= INT32_MAX / 4, "the padding ", size, " is out of range");
  return static_cast<int>(size);
}

int64_t floor_div(int64_t value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

void check_bias(Emitter& g, ValueId bias, int64_t outputs) {
  if (bias == kAbsent) return;
  require(g.shape(bias) == Shape{outputs}, "'", g.name(bias), "' has ", g.count(bias), " elements for ",
          outputs, " output channels");
}

ValueId conv_node(Emitter& g, NodeReader& node) {
  return convolve(g, read_convolution(g, node, node.input(0), node.input(1)), node.optional_input(2));
}

// The window of a transposed convolution, whose padding is what is cut from the full result.
Window read_transposed_window(const NodeReader& node, const Shape& input, const Shape& kernel) {
  Window window = read_window(node, kernel);
  const size_t count = window.size();
  const Ints extra = node.sizes("output_padding", count, 0, 0);
  const std::string mode = node.word("auto_pad", "NOTSET");
  // Some exporters give the batch and the channels too.
  const size_t given = node.ints("output_shape").size() == count + 2 ? count + 2 : count;
  const Ints wanted = part_of(node.sizes("output_shape", given, 0, 0), given - count);
  for (size_t i = 0; i < count; ++i) {
    WindowAxis& axis = window[i];
    require(input[2 + i] > 0 && input[2 + i] <= INT32_MAX, "the input cannot be ", to_string(input));
    if (node.has("output_shape") || mode.starts_with("SAME")) {
      const int64_t total = (input[2 + i] - 1) * axis.stride + axis.reach() + extra[i] -
                            (node.has("output_shape") ? wanted[i] : input[2 + i] * axis.stride);
      axis.before = std::max<int64_t>(mode == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      axis.after = total - axis.before;
    } else if (mode == "VALID") {
      axis.before = axis.after = 0;
    }
    axis.after -= extra[i];
  }
  return window;
}

// Output position  q * stride + phase  reads inputs q, q - 1, ... through every stride-th weight. So each
// phase is a plain convolution, and all phases together are one with that many times the channels.
ValueId conv_transpose(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 3, 5);
  const ValueId given = node.input(1, g.rank(x));
  const Shape input = g.shape(x);
  const int count = g.rank(x) - 2;
  const int64_t groups = node.sizes("group", 1, 1, 1)[0];
  require(g.extent(given, 0) == input[1] && input[1] % groups == 0, "'", g.name(given), "' takes ",
          g.extent(given, 0), " channels in ", groups, " groups, but '", g.name(x), "' has ", input[1]);
  const int64_t outputs = g.extent(given, 1);  // Of each group.
  const Window window = read_transposed_window(node, input, part_of(g.shape(given), 2));

  Convolution plain{.input = x, .groups = groups};
  std::vector<Table> tables;
  Shape phases;
  Shape taps;
  Shape weights_split{groups, input[1] / groups, outputs};
  Ints starts;
  Ints extents;
  for (int i = 0; i < count; ++i) {
    const WindowAxis& axis = window[i];
    const int64_t size = ceil_div(axis.reach(), axis.stride);
    tables.push_back(make_picks(g, given, 2 + i, size * axis.stride, [&](int64_t at) {
      const int64_t distance = (size - 1 - at % size) * axis.stride + at / size;
      return distance % axis.dilation == 0 && distance < axis.reach() ? distance / axis.dilation : -1;
    }));
    extents.push_back((input[2 + i] - 1) * axis.stride + axis.reach() - axis.before - axis.after);
    require(extents.back() > 0, "the padding leaves nothing of the result");
    const int64_t first = std::min(axis.before / axis.stride, size - 1);
    const int64_t last = std::max(floor_div(axis.before + extents.back() - 1, axis.stride), input[2 + i] - 1);
    plain.window.push_back({.size = size, .before = size - 1 - first, .after = last - (input[2 + i] - 1)});
    starts.push_back(axis.before - first * axis.stride);
    phases.push_back(axis.stride);
    taps.push_back(size);
    weights_split.insert(weights_split.end(), {axis.stride, size});
  }

  // Channels go by group, phase and output, so that each pixel of the result has its channels together.
  std::vector<int> weights_order{0};
  std::vector<int> result_order{0, 1, 2 + count};
  for (int i = 0; i < count; ++i) weights_order.push_back(3 + 2 * i);
  weights_order.insert(weights_order.end(), {2, 1});
  for (int i = 0; i < count; ++i) {
    weights_order.push_back(4 + 2 * i);
    result_order.insert(result_order.end(), {3 + count + i, 2 + i});
  }
  const Shape channels{groups, element_count(phases), outputs};
  plain.weights = g.rearrange(resample(g, given, Combine::kPick, std::move(tables)), weights_split,
                              weights_order, joined({{element_count(channels), input[1] / groups}, taps}));
  ValueId bias = node.optional_input(2);
  check_bias(g, bias, element_count({groups, outputs}));
  if (bias != kAbsent)
    bias = g.reshape(g.expand(g.reshape(bias, {groups, 1, outputs}), channels), {element_count(channels)});

  ValueId y = convolve(g, plain, bias);
  const Shape coarse = part_of(g.shape(y), 2);
  Shape fine{input[0], groups * outputs};
  for (int i = 0; i < count; ++i) fine.push_back(coarse[i] * phases[i]);
  y = g.rearrange(y, joined({{input[0], groups}, phases, {outputs}, coarse}), result_order, fine);
  for (int i = 0; i < count; ++i) y = g.slice(y, 2 + i, starts[i], extents[i]);
  return y;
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
  const WindowAxis& y = conv.window[0];
  const WindowAxis& x = conv.window[1];
  return plane(conv.input, g.folded(conv.weights),
               {{narrowed(y.stride), narrowed(x.stride)},
                {narrowed(y.dilation), narrowed(x.dilation)},
                {narrowed(y.before), narrowed(x.before), narrowed(y.after), narrowed(x.after)},
                static_cast<int>(conv.groups)});
}

ValueId convolve_as_product(Emitter& g, const Convolution& conv,
                            const std::function<ValueId(ValueId, ValueId)>& multiply) {
  const int rank = g.rank(conv.input);
  Ints pads(2 * rank);
  for (int axis = 2; axis < rank; ++axis) {
    pads[axis] = conv.window[axis - 2].before;
    pads[rank + axis] = conv.window[axis - 2].after;
  }
  ValueId windows = pad(g, conv.input, pads);
  std::vector<int> order{0, 1};
  for (int axis = 2; axis < rank; ++axis) {
    const WindowAxis& each = conv.window[axis - 2];
    windows = g.emit(op::Windows{axis, each.size, each.stride, each.dilation}, {windows});
    order.push_back(rank + axis - 2);
  }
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
  } else {
    y = convolve_as_product(g, conv, [&](ValueId a, ValueId b) { return g.emit(op::MatMul{}, {a, b}); });
  }
  return bias == kAbsent ? y : g.add(y, g.along(bias, 1, g.rank(y)));
}

Rows convolution_operators() { return kConvolutionRows; }

}  // namespace mf::lowering
