#include "ir/reference.h"

#include "ir/inference.h"
#include "ir/reference_image.h"
#include "ir/reference_nss.h"
#include "ir/reference_tensors.h"

namespace mf::reference {
namespace {

class NodeEvaluator {
 public:
  NodeEvaluator(std::vector<const Array*> inputs, Array& result, Positions& repaired,
                const nss::Frame& frame = {}, Array* last_input = nullptr)
      : inputs_(std::move(inputs)),
        result_(result),
        repaired_(repaired),
        frame_(frame),
        last_input_(last_input) {
    const auto count = static_cast<size_t>(element_count(result.shape));
    is_float(result.type) ? result.elements.resize(count) : result.integers.resize(count);
  }

  template <class Operator>
  void operator()(const Operator& op) {
    compute(op, inputs_, result_);
  }
  void operator()(const op::CellLuminance& cells) { cell_luminance(cells, *inputs_[0], result_); }
  void operator()(const op::Exposure& /*exposure*/) {
    exposure_scale(*inputs_[0], inputs_[1]->elements[0], result_);
  }
  void operator()(const op::Encode& stage) { encode(stage, inputs_, result_, repaired_); }
  void operator()(const op::Decode& stage) { decode(stage, inputs_, result_); }
  void operator()(const op::NssPrepare& stage) { prepare(stage, frame_, inputs_, *last_input_, result_); }
  void operator()(const op::NssResolve& stage) { resolve(stage, frame_, inputs_, *last_input_, result_); }

 private:
  std::vector<const Array*> inputs_;
  Array& result_;
  Positions& repaired_;
  nss::Frame frame_;
  Array* last_input_;
};

}  // namespace

Array to_array(const Tensor& tensor) {
  if (!is_float(tensor.type)) return {tensor.shape, {}, tensor.to_integers(), tensor.type};
  const std::vector<float> elements = tensor.to_floats();
  return {tensor.shape, {elements.begin(), elements.end()}, {}, tensor.type};
}

Tensor to_tensor(const Array& array) {
  if (!is_float(array.type)) return Tensor::from_integers(array.shape, array.integers, array.type);
  return Tensor::from_floats(array.shape, {array.elements.begin(), array.elements.end()}, array.type);
}

uint64_t evaluate(const Graph& graph, std::vector<Array>& bound, const nss::Frame& frame) {
  std::vector<Array> values(graph.values().size());
  for (size_t id = 0; id < values.size(); ++id) {
    const Value& value = graph.values()[id];
    values[id] = value.constant ? to_array(*value.constant) : Array{.shape = value.shape, .type = value.type};
  }
  std::vector<ValueId> bound_ids = graph.inputs();
  bound_ids.insert(bound_ids.end(), graph.outputs().begin(), graph.outputs().end());
  for (size_t i = 0; i < bound_ids.size(); ++i) {
    if (i < graph.inputs().size() || graph.value(bound_ids[i]).kind == ValueKind::kImage)
      values[bound_ids[i]] = bound.at(i);
  }

  Positions repaired;
  for (const Node& node : graph.nodes()) {
    Array& result = values[node.output];
    const auto* stage = std::get_if<op::Decode>(&node.op);
    if (stage != nullptr && result.shape.size() == 2) result.shape.push_back(stage->inner_channels);
    std::vector<const Array*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) inputs.push_back(&values[id]);
    std::visit(NodeEvaluator(std::move(inputs), result, repaired, frame, &values[node.inputs.back()]),
               node.op);
  }
  for (size_t i = 0; i < bound_ids.size(); ++i) bound.at(i) = values[bound_ids[i]];
  return repaired.size();
}

Tensor evaluate_operator(const op::Operator& op, std::span<const Tensor* const> operands) {
  std::vector<Value> values(operands.size());
  std::vector<Array> arrays(operands.size());
  std::vector<const Value*> described;
  std::vector<const Array*> inputs;
  for (size_t i = 0; i < operands.size(); ++i) {
    described.push_back(
        &(values[i] = {"a constant", ValueKind::kConstant, operands[i]->shape, operands[i]->type}));
    inputs.push_back(&(arrays[i] = to_array(*operands[i])));
  }
  const Value value = infer_result(op, described);
  Array result{.shape = value.shape, .type = value.type};
  Positions repaired;
  std::visit(NodeEvaluator(std::move(inputs), result, repaired), op);
  return to_tensor(result);
}

}  // namespace mf::reference
