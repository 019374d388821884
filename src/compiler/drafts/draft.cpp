#include "compiler/drafts/draft.h"

#include "base/error.h"

namespace mf {

bool Draft::needs_unit_stride(int input) const {
  if (does<work::MatMul>()) return input < 0 || input == 2;
  if (does<work::Attention>()) return input < 3;
  return does<work::Conv>() || does<work::QuantizedConv>() || does<work::Normalize>();
}

int Drafts::add_value(PlanValue value) {
  plan.values.push_back(std::move(value));
  return static_cast<int>(plan.values.size() - 1);
}

Strided Drafts::add_tensor(const std::string& name, ElementType type, const Shape& shape,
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

Strided Drafts::add_constant(const std::string& name, std::shared_ptr<const Tensor> tensor) {
  const Strided view = add_tensor(name, tensor->type, tensor->shape, row_major_order(tensor->shape.size()));
  plan.values.back().kind = ValueKind::kConstant;
  plan.values.back().constant = std::move(tensor);
  return view;
}

void drop_dead_drafts(Drafts& drafts) {
  std::vector<bool> is_needed;
  is_needed.reserve(drafts.plan.values.size());
  for (const PlanValue& value : drafts.plan.values) is_needed.push_back(value.binding >= 0);
  for (auto step = drafts.steps.rbegin(); step != drafts.steps.rend(); ++step) {
    if (!step->is_dropped() && !is_needed[step->output.value]) step->drop();
    for (const Strided& input : step->inputs) is_needed[input.value] = true;
  }
  std::erase_if(drafts.steps, [](const Draft& step) { return step.is_dropped(); });
}

}  // namespace mf
