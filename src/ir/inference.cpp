
#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/only_unets.h"
#include "ir/image_op.h"
#include "ir/operands.h"
#include "ir/strided.h"

namespace mf {
namespace {

constexpr ElementType kInt32 = ElementType::kInt32;
// Far beyond any memory, and low enough that the sum of a few extents cannot overflow.
constexpr int64_t kMaxElements = int64_t{1} << 48;

Value tensor(ElementType type, Shape shape) { return {.shape = std::move(shape), .type = type}; }

Shape leading(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

Shape appended(Shape shape, int64_t rows, int64_t columns) {
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

class Inference : Operands {
 public:
  using Operands::Operands;

  Value operator()(const op::Reshape& reshape) const {
    require(element_count(reshape.shape) == element_count(only().shape), describe(0),
            ", which cannot become ", to_string(reshape.shape));
    return tensor(only().type, reshape.shape);
  }

  Value operator()(const op::Transpose& transpose) const {
    require(std::ranges::is_permutation(transpose.order, row_major_order(only().shape.size())), describe(0),
            ", and the order must name each of its axes once");
    Value result = tensor(only().type, {});
    for (const int axis : transpose.order) result.shape.push_back(only().shape[axis]);
    return result;
  }

  Value operator()(const op::Slice& slice) const {
    const int64_t whole = extent(0, slice.axis);
    const int64_t room = slice.step > 0 ? whole - 1 - slice.start : -slice.start;
    require(slice.count == 0 || (slice.count > 0 && slice.step != 0 && slice.start >= 0 &&
                                 slice.start < whole && slice.count - 1 <= room / slice.step),
            describe(0), ", and the slice leaves it");
    return with_extent(only(), slice.axis, slice.count);
  }

  Value operator()(const op::Expand& expand) const {
    require(broadcast(only().shape, expand.shape) == expand.shape, describe(0), ", which cannot expand to ",
            to_string(expand.shape));
    return tensor(only().type, expand.shape);
  }

  Value operator()(const op::Windows& windows) const {
    Value result =
        with_extent(only(), windows.axis,
                    positions(extent(0, windows.axis), windows.size, windows.stride, windows.dilation));
    result.shape.push_back(windows.size);
    return result;
  }

  Value operator()(const op::Elementwise& elementwise) const {
    const Function function = elementwise.function;
    expect_count(arity(function), arity(function));
    const size_t first = function == Function::kWhere ? 1 : 0;
    if (first == 1) expect_type(0, ElementType::kBool);
    if (!takes_integers(function)) expect_floats(0);
    require(takes_floats(function) || !is_float(at(0).type), "'", at(0).name, "' must hold integers");
    Value result = tensor(gives_bool(function) ? ElementType::kBool : at(first).type, at(0).shape);
    for (size_t i = first; i < count(); ++i) {
      expect_type(i, at(first).type);
      result.shape = broadcast(result.shape, at(i).shape);
    }
    return result;
  }

  Value operator()(const op::Cast& cast) const { return tensor(cast.type, only().shape); }

  Value operator()(const op::Concat& concat) const {
    require(count() > 0, "there is nothing to concatenate");
    int64_t total = 0;
    for (size_t i = 0; i < count(); ++i) {
      expect_type(i, at(0).type);
      total += extent(i, concat.axis);
      if (total > kMaxElements) fail(Fault::kUnsupported, "its result is too large");
      require(with_extent(at(i), concat.axis, 0).shape == with_extent(at(0), concat.axis, 0).shape,
              describe(i), ", which cannot be stacked on ", to_string(at(0).shape));
    }
    return with_extent(at(0), concat.axis, total);
  }

  Value operator()(const op::TopK& top) const {
    expect_count(1, 1);
    const Shape& keys = shape(0, ValueKind::kTensor, 2);
    require(top.k >= 0 && top.k <= keys[1], describe(0), ", so a row has no ", top.k, " elements");
    return tensor(ElementType::kInt32, {keys[0], top.k});
  }

  Value operator()(const op::NonZero& non_zero) const {
    expect_count(2, 2);
    const Shape& flags = shape(0, ValueKind::kTensor, 2);
    for (const size_t input : {0, 1}) expect_type(input, ElementType::kInt32);
    const int64_t elements = element_count(non_zero.shape);
    require(at(1).shape == Shape{flags[0], 1} && non_zero.shape.size() <= kMaxRank &&
                elements <= element_count(flags) && non_zero.most >= 0 && non_zero.most <= elements,
            describe(0), ", which are not the flags of ", to_string(non_zero.shape));
    return tensor(ElementType::kInt64, {std::ssize(non_zero.shape), non_zero.most});
  }

  Value operator()(const op::Suppress& suppress) const {
    expect_count(3, 3);
    const Shape& scores = shape(1, ValueKind::kTensor, 3);
    for (const size_t input : {0, 1, 2}) expect_floats(input);
    require(at(0).shape == Shape{scores[0], scores[2], 4} && at(2).shape == Shape{2} && suppress.most >= 0 &&
                suppress.most <= scores[2],
            describe(0), ", which does not fit the scores of ", to_string(scores));
    return tensor(ElementType::kInt32, {scores[0], scores[1], suppress.most});
  }

  Value operator()(const op::Invert& invert) const {
    expect_count(1, 1);
    expect(0, ValueKind::kTensor, 1);
    expect_type(0, ElementType::kInt64);
    return tensor(ElementType::kInt32, {invert.extent});
  }

  Value operator()(const op::Gather& gather) const {
    expect_count(2, 2);
    const Shape& indices = at(1).shape;
    require(!is_float(at(1).type), "the indices '", at(1).name, "' must be integers");
    Value result = with_extent(at(0), gather.axis, extent(0, gather.axis));
    if (!gather.per_element) {
      result.shape.insert(result.shape.erase(result.shape.begin() + gather.axis), indices.begin(),
                          indices.end());
      return result;
    }
    bool fits = indices.size() == result.shape.size();
    for (int axis = 0; fits && axis < std::ssize(indices); ++axis)
      fits = axis == gather.axis || indices[axis] <= result.shape[axis];
    require(fits, describe(1), ", which does not fit ", to_string(result.shape));
    return tensor(result.type, indices);
  }

  Value operator()(const op::Resample& resample) const {
    using Combine = op::Resample::Combine;
    require(resample.axes.size() == 1 ||
                (resample.axes.size() == 2 && resample.axes[0].axis < resample.axes[1].axis),
            "it resamples one axis, or two in rising order");
    if (resample.combine == Combine::kSum) expect_floats(0);
    if (resample.combine == Combine::kMax && is_wide_integer(only().type))
      fail(Fault::kUnsupported, "it does not take ", to_string(only().type));
    Value result = only();
    for (const op::Resample::Axis& table : resample.axes) {
      const int64_t whole = extent(0, table.axis);
      bool is_sound = table.taps >= 1 && table.indices.size() % table.taps == 0 &&
                      (resample.combine != Combine::kPick || table.taps == 1) &&
                      table.weights.size() == (resample.combine == Combine::kSum ? table.indices.size() : 0);
      for (size_t i = 0; is_sound && i < table.indices.size(); ++i) {
        is_sound = table.indices[i - i % table.taps] == op::Resample::kFill ||
                   (table.indices[i] >= 0 && table.indices[i] < whole);
      }
      require(is_sound, describe(0), ", and positions outside it are asked for");
      result = with_extent(result, table.axis, table.positions());
    }
    return result;
  }

  Value operator()(const op::Conv& conv) const {
    const Shape shape = convolved(conv);
    for (size_t i = 0; i < 3; ++i) expect_floats(i);
    return tensor(at(0).type, shape);
  }

  Value operator()(const op::QuantizedConv& conv) const {
    const Shape shape = convolved(conv.geometry);
    const auto outputs = static_cast<size_t>(shape[1]);
    require(is_quantized(at(0).type) && is_quantized(at(1).type), "its input and weights must be 8-bit");
    expect_type(2, kInt32);
    require(conv.weight_zeros.size() == outputs && holds(at(0).type, conv.input_zero) &&
                std::ranges::all_of(conv.weight_zeros, [&](int32_t zero) { return holds(at(1).type, zero); }),
            "its zero points do not fit");
    if (conv.rescale) check_rescale(*conv.rescale, outputs);
    return tensor(conv.rescale ? conv.rescale->type : kInt32, shape);
  }

  Value operator()(const op::MatMul& /*product*/) const {
    expect_count(2, 2);
    expect_matrices(2);
    require(columns(0) == rows(1), describe(0), ", which cannot be multiplied by ", to_string(at(1).shape));
    return tensor(at(0).type,
                  appended(broadcast(leading(at(0).shape), leading(at(1).shape)), rows(0), columns(1)));
  }

  Value operator()(const op::Attention& attention) const {
    const int64_t run = attention.bias_run;
    expect_count(3, run != 0 && !attention.bias_masks ? 5 : 4);
    expect_matrices(3);
    require(columns(0) == columns(1) && rows(1) == rows(2), "the queries ", to_string(at(0).shape), ", keys ",
            to_string(at(1).shape), " and values ", to_string(at(2).shape), " do not fit together");
    const Shape batch =
        broadcast(broadcast(leading(at(0).shape), leading(at(1).shape)), leading(at(2).shape));
    require(run == 0 || (run > 0 && rows(1) % run == 0), "the keys do not fall into runs of ", run);
    Shape scores = appended(batch, rows(0), run != 0 ? rows(1) / run : rows(1));
    if (run != 0) scores.push_back(run);
    for (size_t i = 3; i < count(); ++i) {
      expect_floats(i);
      require(broadcast(at(i).shape, scores) == scores, describe(i), ", which is no bias for ",
              to_string(scores));
    }
    return tensor(at(0).type, appended(batch, rows(0), columns(2)));
  }

  Value operator()(const op::Reduce& reduce) const {
    using Kind = op::Reduce::Kind;
    expect_count(1, reduce.kind == Kind::kSquares ? 2 : 1);
    require(std::ranges::adjacent_find(reduce.axes, std::greater_equal()) == reduce.axes.end(),
            "an axis is named twice");
    if (reduce.scale != 1 || count() == 2) expect_floats(0);
    Value result = tensor(at(0).type, at(0).shape);
    for (const int axis : reduce.axes) {
      require(extent(0, axis) > 0 || reduce.kind != Kind::kArgMax, describe(0), ", which has no largest");
      result.shape[axis] = 1;
    }
    if (count() == 2) {
      expect_floats(1);
      require(at(1).shape == result.shape, describe(1), ", not ", to_string(result.shape));
    }
    if (reduce.kind != Kind::kArgMax) return result;
    require(reduce.axes.size() == 1, "it takes one axis");
    return tensor(ElementType::kInt64, result.shape);
  }

  Value operator()(const op::Normalize& normalize) const {
    expect_floats(0);
    return with_extent(only(), normalize.axis, extent(0, normalize.axis));
  }

  Value operator()(const op::RoiAlign& align) const {
    expect_count(3, 3);
    const int64_t channels = sampled_maps()[1];
    const int64_t boxes = shape(2, ValueKind::kTensor, 1)[0];
    expect_shape(1, {boxes, 4});
    require(!is_float(at(2).type), "the indices '", at(2).name, "' must be integers");
    require(align.height > 0 && align.width > 0 && align.samples >= 0 && align.samples <= align.kMaxSamples,
            "its bins or their samples are out of range");
    return tensor(at(0).type, {boxes, channels, align.height, align.width});
  }

  Value operator()(const op::DeformedWindows& windows) const {
    expect_count(2, 3);
    const Shape& input = sampled_maps();
    const op::Conv& conv = windows.geometry;
    require(conv.groups > 0 && input[1] % conv.groups == 0, describe(0), ", which cannot form ", conv.groups,
            " groups");
    const int64_t height = convolved_extent(conv, 0, windows.size[0]);
    const int64_t width = convolved_extent(conv, 1, windows.size[1]);
    const int64_t taps = element_count({windows.size[0], windows.size[1]});
    expect_shape(1, {input[0], element_count({conv.groups, taps, 2}), height, width});
    if (count() == 3) expect_shape(2, {input[0], conv.groups * taps, height, width});
    return tensor(at(0).type, {input[0], height, width, taps, input[1]});
  }

  Value operator()(const op::Recurrence& recurrence) const {
    using Cell = op::Recurrence::Cell;
    expect_count(recurrence.cell == Cell::kGru ? 5 : 4,
                 recurrence.cell == Cell::kGru || recurrence.cell == Cell::kLstm ? 5 : 4);
    const int64_t steps = extent(0, 0);
    const int64_t batch = extent(0, 1);
    const int64_t directions = extent(0, 2);
    const int64_t hidden = extent(2, 3);
    expect_shape(0, {steps, batch, directions, recurrence.gates() * hidden});
    expect_shape(
        1, {directions, recurrence.gates(), ceil_div(hidden, recurrence.kPanel), hidden, recurrence.kPanel});
    expect_shape(2, {recurrence.states(), batch, directions, hidden});
    require(at(3).shape == Shape{batch}, describe(3), ", not ", to_string(Shape{batch}));
    expect_type(3, kInt32);
    if (count() == 5) expect_shape(4, {directions, recurrence.cell == Cell::kLstm ? 3 : 1, hidden});
    return tensor(ElementType::kFloat32, {steps + recurrence.states(), batch, directions, hidden});
  }

  Value operator()(const op::Image& image) const { return image->infer(*this); }

 private:
  static Value with_extent(const Value& value, int axis, int64_t extent) {
    Value result = tensor(value.type, value.shape);
    result.shape.at(axis) = extent;
    return result;
  }

  static int64_t positions(int64_t extent, int64_t size, int64_t stride, int64_t dilation) {
    require(size > 0 && stride > 0 && dilation > 0, "sizes, strides and dilations must be positive");
    require(extent > 0 && size - 1 <= (extent - 1) / dilation, "the result would be empty");
    return (extent - 1 - (size - 1) * dilation) / stride + 1;
  }

  static bool holds(ElementType type, int32_t value) {
    const int32_t lowest = type == ElementType::kInt8 ? -128 : 0;
    return value >= lowest && value <= lowest + 255;
  }

  static void check_rescale(const op::Rescale& rescale, size_t outputs) {
    auto all = [&](const auto& values, const auto& is_fit) {
      return values.size() == outputs && std::ranges::all_of(values, is_fit);
    };
    require(is_quantized(rescale.type) && holds(rescale.type, rescale.lowest) &&
                holds(rescale.type, rescale.highest) &&
                all(rescale.zeros, [&](int32_t zero) { return holds(rescale.type, zero); }),
            "its result's zero point or limits do not fit 8 bits");
    require(all(rescale.scales, [](float scale) { return std::isfinite(scale); }) ||
                (rescale.scales.empty() && all(rescale.multipliers, [](int32_t m) { return m >= 0; }) &&
                 all(rescale.shifts, [](int32_t shift) { return shift >= 2 && shift <= 62; })),
            "its scales, multipliers or shifts are out of range");
  }

  [[nodiscard]] Shape convolved(const op::Conv& conv) const {
    expect_count(3, 3);
    const Shape& input = shape(0, ValueKind::kTensor, 4);
    const Shape& weights = shape(1, ValueKind::kConstant, 4);
    const Shape& bias = shape(2, ValueKind::kConstant, 1);
    require(element_count(weights) > 0, "'", at(1).name, "' is empty");
    require(conv.groups > 0 && weights[0] % conv.groups == 0, describe(1), ", which cannot form ",
            conv.groups, " groups");
    require(weights[1] * conv.groups == input[1], "'", at(1).name, "' takes ", weights[1] * conv.groups,
            " channels, but '", at(0).name, "' has ", input[1]);
    require(bias[0] == weights[0], "'", at(2).name, "' has ", bias[0], " elements for ", weights[0],
            " output channels");
    return {input[0], weights[0], convolved_extent(conv, 0, weights[2]),
            convolved_extent(conv, 1, weights[3])};
  }

  [[nodiscard]] int64_t convolved_extent(const op::Conv& conv, int axis, int64_t size) const {
    require(std::ranges::min(conv.pad) >= 0, "padding must not be negative");
    require(extent(0, axis + 2) > 0, "'", at(0).name, "' is empty");
    return positions(extent(0, axis + 2) + conv.pad[axis] + conv.pad[axis + 2], size, conv.stride[axis],
                     conv.dilation[axis]);
  }

  [[nodiscard]] const Shape& sampled_maps() const {
    const Shape& maps = shape(0, ValueKind::kTensor, 4);
    expect_floats(0);
    if (std::max(maps[2], maps[3]) > op::kMaxSampledExtent)
      fail(Fault::kUnsupported, describe(0), "; the limit of a sampled side is ", op::kMaxSampledExtent);
    return maps;
  }

  // Of floats.
  void expect_shape(size_t index, const Shape& wanted) const {
    expect_floats(index);
    require(at(index).shape == wanted, describe(index), ", not ", to_string(wanted));
  }

  void expect_matrices(size_t operands) const {
    for (size_t i = 0; i < operands; ++i) {
      expect_floats(i);
      require(at(i).shape.size() >= 2, describe(i), ", which is no matrix");
    }
  }
  [[nodiscard]] int64_t rows(size_t index) const { return at(index).shape.end()[-2]; }
  [[nodiscard]] int64_t columns(size_t index) const { return at(index).shape.back(); }
};

template <class Operator, class... Kinds>
constexpr bool kIsAmong = (std::is_same_v<Operator, Kinds> || ...);

template <class Operator>
Value infer(const Operator& op, std::span<const Value* const> operands) {
  constexpr bool kIsInUnets =
      kIsAmong<Operator, op::Elementwise, op::Cast, op::Concat, op::Resample, op::Conv, op::Image>;
  if constexpr (kOnlyUnets && !kIsInUnets) {
    fail(Fault::kUnsupported, "it is no part of a U-Net");
  } else {
    return Inference(operands)(op);
  }
}

}  // namespace

Value infer_result(const op::Operator& op, std::span<const Value* const> operands) {
  Value result = std::visit([&](const auto& chosen) { return infer(chosen, operands); }, op);
  if (result.shape.size() > kMaxRank)
    fail(Fault::kUnsupported, "it needs a tensor of rank ", result.shape.size(), "; the limit is ", kMaxRank);
  if (element_count(result.shape) > kMaxElements ||
      std::ranges::any_of(result.shape, [](int64_t extent) { return extent > kMaxElements; }))
    fail(Fault::kUnsupported, "its result of ", to_string(result.shape), " is too large");
  return result;
}

}  // namespace mf
