// The integer operators of TOSA 1.0 that VGF files use. Feature maps are [batch, height, width, channels],
// and attributes are constant inputs, in the order of the SPIR-V instruction.
#include <algorithm>

#include "import/lowering/convolution.h"
#include "import/lowering/resampling.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

constexpr ElementType kInt8 = ElementType::kInt8;
constexpr ElementType kInt64 = ElementType::kInt64;

Ints numbers(Emitter& g, const NodeReader& node, size_t index, int64_t count, int64_t least, int64_t most,
             const char* what) {
  const Ints values = g.ints(node.input(index));
  require(std::ssize(values) == count, "the ", what, " must have ", count, " elements");
  for (const int64_t value : values)
    require(value >= least && value <= most, "the ", what, " cannot be ", value);
  return values;
}

int64_t number(Emitter& g, const NodeReader& node, size_t index, int64_t least, int64_t most,
               const char* what) {
  return numbers(g, node, index, 1, least, most, what)[0];
}

void expect_int8(const Emitter& g, ValueId id) {
  if (g.type(id) != kInt8)
    fail(Fault::kUnsupported, "'", g.name(id), "' is ", to_string(g.type(id)), "; only int8 is supported");
}

ValueId convolve(Emitter& g, const NodeReader& node, std::optional<op::Rescale> rescale) {
  constexpr int64_t kLargest = 65536;  // No stride or padding exceeds an image's side.
  const Ints pad = numbers(g, node, 0, 4, 0, kLargest, "padding");
  const Ints stride = numbers(g, node, 1, 2, 1, kLargest, "stride");
  const Ints dilation = numbers(g, node, 2, 2, 1, kLargest, "dilation");
  const ValueId x = node.input(5, 4);
  const ValueId weights = node.input(6, 4);
  expect_int8(g, x);
  expect_int8(g, weights);
  op::QuantizedConv conv{
      .input_zero = static_cast<int32_t>(number(g, node, 8, -128, 127, "input's zero point")),
      .rescale = std::move(rescale)};
  const int64_t channels = g.extent(weights, 0);
  require(g.count(weights) > 0, "the weights are empty");
  conv.weight_zeros.assign(channels,
                           static_cast<int32_t>(number(g, node, 9, -128, 127, "weights' zero point")));
  for (int side = 0; side < 2; ++side) {
    const int64_t slack = g.extent(x, 1 + side) - 1 + pad[2 * side] + pad[2 * side + 1] -
                          (g.extent(weights, 1 + side) - 1) * dilation[side];
    require(slack % stride[side] == 0, "the stride ", stride[side], " does not divide the ",
            side == 0 ? "height" : "width", " of ", to_string(g.shape(x)),
            "; the model's input needs another size");
    conv.geometry.stride[side] = static_cast<int>(stride[side]);
    conv.geometry.dilation[side] = static_cast<int>(dilation[side]);
    conv.geometry.pad[side] = static_cast<int>(pad[2 * side]);
    conv.geometry.pad[side + 2] = static_cast<int>(pad[2 * side + 1]);
  }
  const ValueId filter = g.folded(g.transpose(weights, {0, 3, 1, 2}));
  const ValueId bias = g.folded(g.expand(node.input(7), {channels}));
  return g.transpose(g.emit(std::move(conv), {g.transpose(x, {0, 3, 1, 2}), filter, bias}), {0, 2, 3, 1});
}

ValueId conv2d(Emitter& g, NodeReader& node) { return convolve(g, node, std::nullopt); }

// In 64 bits, for what no convolution can take along.
ValueId rescale_alone(Emitter& g, ValueId x, int64_t input_zero, const op::Rescale& rescale,
                      int64_t output_zero) {
  Ints divisors;
  Ints halves;
  Ints nudges;
  for (const int32_t shift : rescale.shifts) {
    divisors.push_back(int64_t{1} << shift);
    halves.push_back(divisors.back() / 2);
    nudges.push_back(shift > 31 ? 1 << 30 : 0);
  }
  const auto per_channel = [&](const Ints& list) { return g.along(g.int_list(list), 0, 1); };
  const ValueId wide = g.plus(g.cast(x, kInt64), static_cast<double>(-input_zero));
  ValueId y = g.mul(wide, per_channel({rescale.multipliers.begin(), rescale.multipliers.end()}));
  y = g.add(y, per_channel(halves));
  if (rescale.rounds_twice) {
    const ValueId nudge = per_channel(nudges);
    y = g.add(y, g.where(g.less(wide, g.scalar(0, kInt64)), g.apply(Function::kNeg, nudge), nudge));
  }
  const ValueId divisor = per_channel(divisors);
  y = g.plus(g.div(g.sub(y, g.combine(Function::kModulo, y, divisor)), divisor),
             static_cast<double>(output_zero));
  y = g.combine(Function::kMax, y, g.scalar(rescale.type == kInt8 ? INT8_MIN : INT32_MIN, kInt64));
  return g.cast(g.combine(Function::kMin, y, g.scalar(rescale.type == kInt8 ? INT8_MAX : INT32_MAX, kInt64)),
                rescale.type);
}

ValueId rescale(Emitter& g, NodeReader& node) {
  constexpr int64_t kDoubleRounding = 3;  // Single rounding is within what inexact rounding, 2, allows.
  const ValueId x = node.input(5);
  require(!is_float(g.type(x)), "it takes integers");
  if (number(g, node, 3, 0, 1, "sign flag") != 0 || number(g, node, 4, 0, 1, "sign flag") != 0)
    fail(Fault::kUnsupported, "unsigned values are not supported");
  const int64_t channels = g.rank(x) > 0 ? g.shape(x).back() : 1;
  const int64_t count = number(g, node, 2, 0, 1, "per-channel flag") != 0 ? channels : 1;
  const Ints multipliers = numbers(g, node, 6, count, 0, INT32_MAX, "multipliers");
  const Ints shifts = numbers(g, node, 7, count, 2, 62, "shifts");
  const int64_t input_zero = number(g, node, 8, -128, 127, "input's zero point");
  const int64_t output_zero = number(g, node, 9, -128, 127, "result's zero point");
  op::Rescale scaling{.type = node.integer("bits") == 8 ? kInt8 : kInt32,
                      .multipliers = {multipliers.begin(), multipliers.end()},
                      .shifts = {shifts.begin(), shifts.end()},
                      .rounds_twice = number(g, node, 1, 1, 3, "rounding mode") == kDoubleRounding};
  const NodeReader* source = node.producer(5);
  if (source == nullptr || source->operation() != "tosa.CONV2D" || input_zero != 0 || scaling.type != kInt8)
    return rescale_alone(g, x, input_zero, scaling, output_zero);
  scaling.multipliers.resize(channels, static_cast<int32_t>(multipliers[0]));
  scaling.shifts.resize(channels, static_cast<int32_t>(shifts[0]));
  scaling.zeros.assign(channels, static_cast<int32_t>(output_zero));
  return convolve(g, *source, std::move(scaling));
}

ValueId tosa_resize(Emitter& g, NodeReader& node) {
  // TOSA's own bound. Bilinear sums are exact in fp32 up to numerators whose product is 2^17.
  constexpr int64_t kLargestScale = 2048;
  constexpr int64_t kLargestBilinearWeight = 1 << 17;
  const bool is_nearest = number(g, node, 0, 1, 2, "mode") == 1;
  const ValueId x = node.input(1, 4);
  expect_int8(g, x);
  const Ints scale = numbers(g, node, 2, 4, 1, 16 * kLargestScale, "scale");
  const Ints offset = numbers(g, node, 3, 2, -16 * kLargestScale, 16 * kLargestScale, "offset");
  const Ints border = numbers(g, node, 4, 2, -16 * kLargestScale, 16 * kLargestScale, "border");
  std::vector<Table> tables;
  for (int side = 0; side < 2; ++side) {
    const int64_t n = scale[2 * side];
    const int64_t d = scale[2 * side + 1];
    const int64_t last = g.extent(x, 1 + side) - 1;
    const int64_t span = last * std::min(n, kLargestScale) - offset[side] + border[side];
    require(n <= kLargestScale && last >= 0 && span >= 0 && span % d == 0, "the scale ", n, "/", d,
            " does not fit ", to_string(g.shape(x)));
    tables.push_back(make_table(g, x, 1 + side, span / d + 1, 2, [&](int64_t position, Taps& taps) {
      const int64_t t = position * d + offset[side];
      const int64_t rest = (t % n + n) % n;
      const auto at = [&](int64_t step) { return std::clamp<int64_t>((t - rest) / n + step, 0, last); };
      taps = is_nearest ? Taps{{at(2 * rest >= n ? 1 : 0)}}
                        : Taps{{at(0), static_cast<double>(n - rest)}, {at(1), static_cast<double>(rest)}};
    }));
  }
  if (is_nearest) return resample(g, x, Combine::kPick, std::move(tables));
  if (scale[0] * scale[2] > kLargestBilinearWeight)
    fail(Fault::kUnsupported, "bilinear scales this fine are not supported");
  const Emitter::Precise precise(g);
  return g.cast(resample(g, g.cast(x, ElementType::kFloat32), Combine::kSum, std::move(tables)), kInt32);
}

ValueId tosa_concat(Emitter& g, NodeReader& node) {
  const auto axis = static_cast<int>(number(g, node, 0, 0, g.rank(node.input(1)) - 1, "axis"));
  const Values all = node.all_inputs();
  return g.concat({all.begin() + 1, all.end()}, axis);
}

ValueId table(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const ValueId entries = node.input(1, 1);
  expect_int8(g, x);
  expect_int8(g, entries);
  require(g.count(entries) == 256, "the table must have 256 entries");
  // With its halves swapped, since a negative index counts from the end.
  const ValueId upper = g.slice(entries, 0, 128, 128);
  return g.emit(op::Gather{0}, {g.concat({upper, g.slice(entries, 0, 0, 128)}, 0), x});
}

constexpr OperatorRow kTosaRows[] = {
    {"tosa.CONCAT", tosa_concat, "cx*"},
    {"tosa.CONV2D", conv2d, "cccccxcccc", "", "int8, with constant weights"},
    {"tosa.RESCALE", rescale, "cccccxcccc", "bits=8|32", "signed, to int8 or int32"},
    {"tosa.RESIZE", tosa_resize, "cxccc", "", "int8; nearest or bilinear"},
    {"tosa.TABLE", table, "xx", "", "int8"},
};

}  // namespace

Rows tosa_operators() { return kTosaRows; }

}  // namespace mf::lowering
