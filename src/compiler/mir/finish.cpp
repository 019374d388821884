#include "compiler/mir/value_map.h"

#include <algorithm>

#include "base/error.h"

namespace mf {
namespace {

std::vector<Strided*> views_of(MirStep& step) {
  std::vector<Strided*> views{&step.output};
  for (Strided& input : step.inputs) views.push_back(&input);
  return views;
}

// Puts the first axes of every operand in this order.
void sort_axes(MirStep& step, const AxisOrder& order) {
  for (Strided* view : views_of(step)) {
    op::Transpose transpose{row_major_order(view->shape.size())};
    std::ranges::copy(order, transpose.order.begin());
    *view = viewed(*view, transpose);
  }
}

// All but the output's last `kept` axes.
void simplify_axes(MirStep& step, int kept) {
  const int count = step.output.rank() - kept;
  AxisOrder order = order_of(step.output);
  std::erase_if(order, [&](int axis) { return axis >= count; });
  sort_axes(step, order);
  if (merge_axes(views_of(step), 0, count) + kept > 0) return;
  for (Strided* view : views_of(step)) view->insert_axis(0, 1, 1);
}

void simplify_axes(MirStep& step, op::Resample& resample) {
  AxisOrder order = order_of(step.output);
  // An axis that is pooled down to one position must not take the last place, along which vectors run.
  std::ranges::stable_partition(order, [&](int axis) {
    const Strided& source = step.inputs[0];
    return step.output.shape[axis] == 1 && (source.shape[axis] == 1 || source.strides[axis] != 1);
  });
  sort_axes(step, order);
  for (op::Resample::Axis& table : resample.axes)
    table.axis = static_cast<int>(std::ranges::find(order, table.axis) - order.begin());
  std::ranges::sort(resample.axes, {}, &op::Resample::Axis::axis);
  int first = 0;
  int removed = 0;
  for (op::Resample::Axis& table : resample.axes) {
    const int end = merge_axes(views_of(step), first, table.axis - removed);
    removed = table.axis - end;
    table.axis = end;
    first = end + 1;
  }
  merge_axes(views_of(step), first, step.output.rank());
}

// How many partial results each result of a reduction should have: 1, or a divisor of the outermost extent.
int64_t count_parts(int64_t results, const Shape& extents) {
  // Enough partial results to occupy a large GPU, each of enough elements to be worth storing.
  constexpr int64_t kEnoughResults = 32768;
  constexpr int64_t kLeastElements = 128;
  // Below this, one launch beats two.
  constexpr int64_t kLongRow = 4096;
  const int64_t elements = element_count(extents);
  if (elements < kLongRow) return 1;
  int64_t parts =
      std::clamp<int64_t>(std::min(kEnoughResults / results, elements / kLeastElements), 1, kLongRow);
  while (extents[0] % parts != 0) --parts;
  return parts;
}

// A broadcast takes no memory, so nothing has yet held it to what kernels can count.
void check_sources(const MirStep& step) {
  const bool counts_positions =
      step.does<work::Conv>() || step.does<work::QuantizedConv>() || step.does<work::Resample>();
  const auto is_too_many = [](int64_t count) { return count > kMaxStepElements; };
  for (const Strided& source : step.inputs) {
    if (std::ranges::any_of(source.shape, is_too_many) ||
        (counts_positions && is_too_many(element_count(source.shape)))) {
      fail(Fault::kUnsupported, "'", step.name, "' reads ", to_string(source.shape),
           ", which has too many elements; the limit is ", kMaxStepElements);
    }
  }
}

class Finisher {
 public:
  explicit Finisher(const ValueMap& held) : held_(held), mir_(held.mir()) {}

  void add(MirStep step) {
    if (auto* tensors = std::get_if<TensorStep>(&step.operation)) {
      check_sources(step);
      std::visit([&](auto& work) { prepare(step, work); }, tensors->work);
      describe_operands(step, *tensors);
    }
    if (auto* pack = std::get_if<PackStep>(&step.operation)) pack->tensor = operand(step.inputs[0]);
    if (auto* unpack = std::get_if<UnpackStep>(&step.operation)) unpack->tensor = operand(step.output);
    Step finished{std::move(step.name), std::move(step.operation), {}, step.output.value};
    for (const Strided& input : step.inputs) finished.inputs.push_back(input.value);
    mir_.plan.steps.push_back(std::move(finished));
  }

 private:
  [[nodiscard]] Operand operand(const Strided& view) const {
    return {mir_.type_of(view), view.offset, view.strides};
  }

  void describe_operands(MirStep& step, TensorStep& tensors) const {
    const std::vector<Strided*> views = views_of(step);
    for (int i = 0; i < std::ssize(views); ++i) {
      if (step.needs_unit_stride(i - 1)) views[i]->strides.back() = 1;
      if (i > 0) tensors.inputs.push_back(operand(*views[i]));
    }
    tensors.shape = step.output.shape;
    tensors.output = operand(step.output);
    if (step.does<work::Gather>()) tensors.inputs[0].strides.pop_back();
  }

  static void prepare(MirStep& step, work::Map& /*map*/) { simplify_axes(step, 0); }
  static void prepare(MirStep& step, work::IntegerMap& /*map*/) { simplify_axes(step, 0); }
  static void prepare(MirStep& step, work::Resample& resample) { simplify_axes(step, resample.operation); }
  static void prepare(MirStep& step, work::Normalize& /*normalize*/) { simplify_axes(step, 1); }
  static void prepare(MirStep& step, work::MatMul& /*product*/) { simplify_axes(step, 2); }
  static void prepare(MirStep& step, work::Attention& /*attention*/) { simplify_axes(step, 2); }
  static void prepare(MirStep& /*step*/, work::QuantizedConv& /*conv*/) {}
  static void prepare(MirStep& /*step*/, work::TopK& /*top*/) {}
  static void prepare(MirStep& /*step*/, work::NonZero& /*non_zero*/) {}
  static void prepare(MirStep& /*step*/, work::Suppress& /*suppress*/) {}
  static void prepare(MirStep& /*step*/, work::Invert& /*invert*/) {}
  static void prepare(MirStep& /*step*/, work::RoiAlign& /*align*/) {}
  static void prepare(MirStep& /*step*/, work::DeformedWindows& /*windows*/) {}
  static void prepare(MirStep& /*step*/, work::Recurrence& /*recurrence*/) {}

  static void prepare(MirStep& step, work::Gather& gather) {
    simplify_axes(step, 0);
    gather.stride = step.inputs[0].strides.back();
  }

  void prepare(MirStep& step, work::Conv& conv) const {
    conv.filter.weights = held_.stored_weights(conv.filter.weights, mir_.type_of(step.inputs[0]));
  }

  void prepare(MirStep& step, work::Reduce& reduce) {
    simplify_axes(step, 0);
    Strided& source = step.inputs[0];
    const int kept = step.output.rank();
    if (merge_axes(std::array{&source}, kept, source.rank()) == kept) source.insert_axis(kept, 1, 1);
    reduce.extents.assign(source.shape.begin() + kept, source.shape.end());
    if (element_count(reduce.extents) > kMaxStepElements)
      fail(Fault::kUnsupported, "'", step.name, "' reduces ", to_string(reduce.extents),
           ", which is too many");
    const int64_t parts = count_parts(element_count(step.output.shape), reduce.extents);
    if (parts > 1 && reduce.kind != op::Reduce::Kind::kArgMax && source.shape.size() < kMaxRank &&
        !is_partial_)
      split(step, reduce, parts);
  }

  // A step before this one makes the partial results, which this one then combines.
  void split(MirStep& step, work::Reduce& reduce, int64_t parts) {
    const int kept = step.output.rank();
    MirStep first{step.name + ".parts", TensorStep{work::Reduce{reduce.kind}}, step.inputs};
    Strided& source = first.inputs[0];
    source.shape[kept] /= parts;
    source.insert_axis(0, parts, source.shape[kept] * source.strides[kept]);
    if (first.inputs.size() > 1) first.inputs[1].insert_axis(0, parts, 0);
    const Shape shape(source.shape.begin(), source.shape.begin() + kept + 1);
    const ElementType type = mir_.type_of(step.output);
    first.output = mir_.add_tensor(first.name, is_float(type) ? ElementType::kFloat32 : type, shape,
                                   row_major_order(shape.size()));
    step.inputs = {viewed(first.output, op::Transpose{with_innermost(row_major_order(shape.size()), 0)})};
    if (reduce.kind == op::Reduce::Kind::kSquares) reduce.kind = op::Reduce::Kind::kSum;
    reduce.extents = {parts};
    is_partial_ = true;
    add(std::move(first));
    is_partial_ = false;
  }

  const ValueMap& held_;
  Mir& mir_;
  bool is_partial_ = false;
};

}  // namespace

Plan finish_mir(const ValueMap& held) {
  Mir& mir = held.mir();
  Finisher finisher(held);
  for (MirStep& step : mir.steps) finisher.add(std::move(step));
  // Constants that were folded into weights need no memory on the device.
  std::vector<bool> is_read(mir.plan.values.size());
  for (const Step& step : mir.plan.steps)
    for (const int input : step.inputs) is_read[input] = true;
  for (size_t id = 0; id < is_read.size(); ++id)
    if (!is_read[id]) mir.plan.values[id].constant = nullptr;
  return std::move(mir.plan);
}

}  // namespace mf
