#include <algorithm>

#include "compiler/mir/tensor_lowering.h"

namespace mf {
namespace {

op::Transpose channels_last() { return {{0, 2, 3, 1}}; }

std::shared_ptr<const Tensor> filter_weights(const Tensor& weights) {
  const Strided view = viewed(laid_out(0, weights.shape, row_major_order(4)), channels_last());
  return std::make_shared<const Tensor>(weights.gathered(view.shape, view.strides));
}

// The resampling that wrote exactly this view, with its axes numbered as the view's, and its source likewise.
std::optional<std::pair<op::Resample, Strided>> find_resampling(const ValueMap& held, const Strided& view) {
  MirStep* writer = held.writer_of(view);
  const auto* step = writer != nullptr ? writer->work<work::Resample>() : nullptr;
  if (step == nullptr || step->operation.combine != op::Resample::Combine::kPick ||
      writer->output.rank() != 4)
    return std::nullopt;
  for (const op::Transpose& transpose : {op::Transpose{row_major_order(4)}, channels_last()}) {
    const Strided source = viewed(writer->inputs[0], transpose);
    if (viewed(writer->output, transpose) != view || !source.has_unit_stride(3)) continue;
    op::Resample resample = step->operation;
    for (op::Resample::Axis& table : resample.axes)
      table.axis = static_cast<int>(std::ranges::find(transpose.order, table.axis) - transpose.order.begin());
    return std::pair{resample, source};
  }
  return std::nullopt;
}

// A padding with `zero` before a convolution becomes its own.
void absorb_padding(const ValueMap& held, op::Conv& geometry, Strided& view, double zero) {
  const auto found = find_resampling(held, view);
  if (!found || found->first.fill != zero || held.mir().type_of(found->second) != held.mir().type_of(view))
    return;
  op::Conv padded = geometry;
  for (const op::Resample::Axis& table : found->first.axes) {
    const int64_t before = std::ranges::find(table.indices, 0) - table.indices.begin();
    const int64_t extent = found->second.shape[table.axis];
    if ((table.axis != 1 && table.axis != 2) || before + extent > table.positions()) return;
    for (int64_t i = 0; i < table.positions(); ++i) {
      if (table.indices[i] != (i >= before && i < before + extent ? i - before : op::Resample::kFill)) return;
    }
    padded.pad[table.axis - 1] += static_cast<int>(before);
    padded.pad[table.axis + 1] += static_cast<int>(table.positions() - before - extent);
  }
  geometry = padded;
  view = found->second;
}

// Reflections and nearest resizes, one after another.
void absorb_picks(const ValueMap& held, work::Filter& filter, Strided& view) {
  const auto only_moves_pixels = [](const op::Resample::Axis& table) {
    return (table.axis == 1 || table.axis == 2) &&
           std::ranges::count(table.indices, op::Resample::kFill) == 0;
  };
  while (const auto found = find_resampling(held, view)) {
    if (!std::ranges::all_of(found->first.axes, only_moves_pixels)) return;
    for (const op::Resample::Axis& table : found->first.axes) {
      std::vector<int32_t>& picks = filter.picks[table.axis - 1];
      for (int32_t& index : picks) index = table.indices[index];
      if (picks.empty()) picks = table.indices;
    }
    view = found->second;
  }
}

bool absorb_upsampling(const ValueMap& held, Strided& view) {
  auto found = find_resampling(held, view);
  if (!found) return false;
  const Shape& source = found->second.shape;
  for (op::Resample::Axis& table : found->first.axes) ++table.axis;
  if (found->first.axes != op::upsample_2x2({1, 1, source[1], source[2]}).axes) return false;
  view = found->second;
  return true;
}

// The CPU copies a patch of the source for each tile anyway, and can interleave a picture's planes meanwhile.
bool reads_color_planes(ValueMap& held, const Node& node, const op::Conv& conv) {
  if (!held.mir().plan.target.convolves_picks || !held.options().fuses || conv.groups != 1) return false;
  const Expression& source = held.expression(node.inputs[0]);
  const Strided& view = source.leaves[0];
  return source.is_view() && view.shape[1] == 3 && view.strides[3] == 1 &&
         held.mir().type_of(view) == ElementType::kFloat32 &&
         held.storage_type(node.inputs[0]) == ElementType::kFloat32;
}

// Adds a step whose kernel sees its source and its result with their axes in this order.
template <class Work>
void add_transposed_step(ValueMap& held, const Node& node, Work work, const Strided& source,
                         const op::Transpose& axes) {
  const Strided result = held.new_tensor(node.output, axes.order);
  const std::string& name = held.graph().value(node.output).name;
  held.hold(node.output, {name, TensorStep{std::move(work)}, {source}, viewed(result, axes)}, result);
}

// Rows of `depth` elements times constant weights, as a 1x1 convolution over up to three axes of rows.
void add_linear_step(ValueMap& held, const Node& node, const Tensor& weights) {
  const ValueId input = node.inputs[0];
  const int last = static_cast<int>(held.graph().value(input).shape.size()) - 1;
  const int64_t depth = weights.shape.end()[-2];
  const int64_t outputs = weights.shape.back();
  Strided source = held.view_for_contraction(input, last);
  const op::Transpose outermost_first{with_innermost(order_of(source), last)};
  Strided rows = viewed(source, outermost_first);
  if (merge_axes(std::array{&rows}, 0, last) > 3) source = held.view_in_order(input, outermost_first.order);

  const Strided result = held.new_tensor(node.output, outermost_first.order);
  MirStep step{.name = held.graph().value(node.output).name,
               .inputs = {viewed(source, outermost_first)},
               .output = viewed(result, outermost_first)};
  const std::array views{step.inputs.data(), &step.output};
  const int missing = 3 - merge_axes(views, 0, last);
  for (Strided* view : views)
    for (int axis = 0; axis < missing; ++axis) view->insert_axis(0, 1, 0);
  const std::array<int64_t, 4> transposed{1, 0, 0, outputs};
  step.operation =
      TensorStep{work::Conv{.filter = {.source = step.inputs[0].shape,
                                       .weights = std::make_shared<const Tensor>(
                                           weights.gathered({outputs, 1, 1, depth}, transposed))},
                            .bias = std::vector<float>(outputs)}};
  held.hold(node.output, std::move(step), result);
}

// With the result's leading axes, and its own last `own` ones.
Strided batched(const Strided& view, const Shape& result, int own = 2) {
  Shape shape(result.begin(), result.end() - 2);
  shape.insert(shape.end(), view.shape.end() - own, view.shape.end());
  return viewed(view, op::Expand{shape});
}

}  // namespace

void mir_step(ValueMap& held, const Node& node, const op::Conv& conv) {
  const int unit_axis = reads_color_planes(held, node, conv) ? 3 : 1;
  Strided source = viewed(held.view_for_contraction(node.inputs[0], unit_axis), channels_last());
  work::Conv work{{conv, {}, filter_weights(*held.graph().value(node.inputs[1]).constant)},
                  held.graph().value(node.inputs[2]).constant->to_floats()};
  absorb_padding(held, work.filter.geometry, source, 0);
  if (held.mir().plan.target.convolves_picks && held.options().fuses) absorb_picks(held, work.filter, source);
  work.filter.source = source.shape;
  add_transposed_step(held, node, std::move(work), source, channels_last());
}

void mir_step(ValueMap& held, const Node& node, const op::QuantizedConv& conv) {
  Strided source = viewed(held.view_for_contraction(node.inputs[0], 1), channels_last());
  const std::vector<int64_t> bias = held.graph().value(node.inputs[2]).constant->to_integers();
  work::QuantizedConv work{
      .filter = {conv.geometry, {}, filter_weights(*held.graph().value(node.inputs[1]).constant)},
      .input_zero = conv.input_zero,
      .weight_zeros = conv.weight_zeros,
      .bias = {bias.begin(), bias.end()},
      .rescale = conv.rescale};
  absorb_padding(held, work.filter.geometry, source, conv.input_zero);
  work.upsamples = conv.geometry.groups == 1 && absorb_upsampling(held, source);
  work.filter.source = source.shape;
  add_transposed_step(held, node, std::move(work), source, channels_last());
}

void mir_step(ValueMap& held, const Node& node, const op::MatMul& /*product*/) {
  const Shape& shape = held.graph().value(node.output).shape;
  const Value& right = held.graph().value(node.inputs[1]);
  const int64_t depth = right.shape.end()[-2];
  if (right.constant && element_count(right.shape) == depth * shape.back() &&
      held.graph().value(node.inputs[0]).shape.size() == shape.size()) {
    return add_linear_step(held, node, *right.constant);
  }
  std::vector factors{batched(held.view_for_contraction(node.inputs[0], -1), shape),
                      batched(held.view_for_contraction(node.inputs[1], -1), shape)};
  add_step(held, node, work::MatMul{depth}, std::move(factors), row_major_order(shape.size()));
}

void mir_step(ValueMap& held, const Node& node, const op::Attention& attention) {
  const Shape& shape = held.graph().value(node.output).shape;
  std::vector<Strided> inputs;
  for (const ValueId id : std::span(node.inputs).first(3)) {
    const int last = static_cast<int>(held.graph().value(id).shape.size()) - 1;
    inputs.push_back(batched(held.view_for_contraction(id, last), shape));
  }
  const int64_t keys = inputs[1].shape.end()[-2];
  const int64_t run = attention.bias_run != 0 ? attention.bias_run : keys;
  Shape scores(shape.begin(), shape.end() - 1);
  scores.insert(scores.end(), {keys / run, run});
  for (const ValueId id : std::span(node.inputs).subspan(3)) {
    Strided bias = held.view(id);
    if (attention.bias_run == 0 && bias.rank() > 0) bias.insert_axis(bias.rank() - 1, 1, 0);
    inputs.push_back(viewed(bias, op::Expand{scores}));
  }
  // Laid out like the queries, the heads are already side by side for the projection that follows.
  const AxisOrder order = with_innermost(order_of(inputs[0]), static_cast<int>(shape.size()) - 1);
  const work::Attention work{inputs[0].shape.back(), keys, run, attention.scale, attention.bias_masks,
                             attention.zeroes_nan};
  add_step(held, node, work, std::move(inputs), order);
}

// Until the MIR step is finished, its first input has the result's axes and then the reduced ones.
void mir_step(ValueMap& held, const Node& node, const op::Reduce& reduce) {
  const Strided source = held.view(node.inputs[0]);
  std::vector<Strided> inputs{source};
  for (const int axis : order_of(source)) {
    if (std::ranges::find(reduce.axes, axis) == reduce.axes.end()) continue;
    inputs[0].shape[axis] = 1;
    inputs[0].insert_axis(inputs[0].rank(), source.shape[axis], source.strides[axis]);
  }
  if (node.inputs.size() > 1) inputs.push_back(held.view(node.inputs[1]));
  add_step(held, node, work::Reduce{reduce.kind, {}, reduce.scale}, std::move(inputs), order_of(source));
}

void mir_step(ValueMap& held, const Node& node, const op::Normalize& normalize) {
  const Strided source = held.view_for_contraction(node.inputs[0], normalize.axis);
  const op::Transpose rows{with_innermost(order_of(source), normalize.axis)};
  add_transposed_step(held, node, work::Normalize{normalize.kind, normalize.epsilon}, viewed(source, rows),
                      rows);
}

}  // namespace mf
