#include "compiler/mir/mir.h"

#include "base/error.h"

namespace mf {

bool MirStep::needs_unit_stride(int input) const {
  if (does<work::MatMul>()) return input < 0 || input == 2;
  if (does<work::Attention>()) return input < 3;
  if (does<work::RoiAlign>() || does<work::Recurrence>()) return input == 0;
  if (does<work::DeformedWindows>()) return input <= 0;
  // A source that is in planes has a kernel that takes any strides.
  if (input == 0 && does<work::Conv>()) return inputs[0].has_unit_stride(3);
  return does<work::Conv>() || does<work::QuantizedConv>() || does<work::Normalize>();
}

int Mir::add_value(PlanValue value) {
  plan.values.push_back(std::move(value));
  return static_cast<int>(plan.values.size() - 1);
}

Strided Mir::add_tensor(const std::string& name, ElementType type, const Shape& shape,
                        const AxisOrder& order) {
  const int64_t elements = element_count(shape);
  if (elements > kMaxStepElements) {
    fail(Fault::kUnsupported, "'", name, "' is ", to_string(shape), ", which has ", elements,
         " elements; the limit is ", kMaxStepElements);
  }
  return laid_out(
      add_value(
          {.name = name, .kind = ValueKind::kTensor, .extent = {1, 1}, .type = type, .elements = elements}),
      shape, order);
}

Strided Mir::add_constant(const std::string& name, std::shared_ptr<const Tensor> tensor) {
  const Strided view = add_tensor(name, tensor->type, tensor->shape, row_major_order(tensor->shape.size()));
  plan.values.back().kind = ValueKind::kConstant;
  plan.values.back().constant = std::move(tensor);
  return view;
}

void drop_dead_steps(Mir& mir) {
  std::vector<bool> is_needed;
  is_needed.reserve(mir.plan.values.size());
  for (const PlanValue& value : mir.plan.values) is_needed.push_back(value.binding >= 0);
  for (auto step = mir.steps.rbegin(); step != mir.steps.rend(); ++step) {
    if (!step->is_dropped() && !is_needed[step->output.value]) step->drop();
    for (const Strided& input : step->inputs) is_needed[input.value] = true;
  }
  std::erase_if(mir.steps, [](const MirStep& step) { return step.is_dropped(); });
}

}  // namespace mf
