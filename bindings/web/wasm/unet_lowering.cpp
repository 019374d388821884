// The operators of import/unet.cpp. In the denoiser's module this takes the place of import/lowering.cpp,
// whose table would bring every ONNX operator.
#include <map>

#include "import/lowering.h"
#include "import/lowering/table.h"

namespace mf {
namespace {

op::Operator operator_of(const std::string& operation, const Shape& input) {
  if (operation == "Conv") return op::Conv{.pad = {1, 1, 1, 1}};
  if (operation == "Relu") return op::kRelu;
  if (operation == "MaxPool") return op::max_pool_2x2(input);
  if (operation == "Resize") return op::upsample_2x2(input);
  if (operation == "Concat") return op::Concat{};
  fail(Fault::kUnsupported, "this build of Midframe has only the operators of a U-Net");
}

}  // namespace

// Wiring asks which of an operator's inputs must be constant, and none of these has any that could vary.
const lowering::OperatorRow* lowering::find_operator(const std::string& /*name*/) { return nullptr; }
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
char lowering::OperatorRow::input_role(size_t /*index*/) const { return 'x'; }

std::vector<OperatorUse> list_operators(const Model& /*model*/) { return {}; }

void refuse_unsupported(const Model& /*model*/) {}

LoweredModel lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                         const std::string& prefix, const Bounds& /*bounds*/) {
  std::map<std::string, ValueId> scope{{model.inputs.at(0).name, inputs.at(0)}};
  for (const auto& [name, tensor] : model.weights) scope[name] = graph.add_constant(prefix + name, tensor);
  for (const ModelNode& node : model.nodes) {
    std::vector<ValueId> operands;
    for (const std::string& name :
         std::span(node.inputs).first(node.operation == "Resize" ? 1 : node.inputs.size()))
      operands.push_back(scope.at(name));
    const std::string& output = node.outputs[0];
    scope[output] = naming_failures(text(node.operation, " '", output, "'"), [&] {
      return graph.add_node(prefix + output, operator_of(node.operation, graph.value(operands[0]).shape),
                            operands);
    });
  }
  return {.outputs = {{.value = scope.at(model.outputs.at(0))}}};
}

}  // namespace mf
