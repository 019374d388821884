#include "effects/upscale/upscale_graph.h"

#include "base/error.h"
#include "effects/upscale/operators.h"
#include "import/lowering.h"

namespace mf {
namespace {

template <class... Parts>
void expect_nss(bool holds, const Parts&... parts) {
  if (!holds) fail(Fault::kInvalidModel, "the model is not Neural Super Sampling 0.1: ", parts...);
}

void check_ports(const Model& model) {
  expect_nss(model.inputs.size() == 1, "it has ", model.inputs.size(), " inputs, not 1");
  const ModelInput& input = model.inputs[0];
  expect_nss(
      input.type == ElementType::kInt8 && input.shape.size() == 4 && input.shape[3] == nss::kInputChannels,
      "its input '", input.name, "' is ", to_string(input.type), " ", to_string(input.shape),
      ", not int8 with ", nss::kInputChannels, " channels last");
  expect_nss(model.outputs.size() == nss::kHeads, "it has ", model.outputs.size(), " outputs, not ",
             nss::kHeads);
}

}  // namespace

Graph build_upscale_graph(const Model& model, const UpscaleShape& shape) {
  check_ports(model);
  const auto [width, height] = shape.network;
  Graph graph;
  std::vector<ValueId> inputs;
  for (const char* name : {"color", "motion", "depth"})
    inputs.push_back(graph.add_input(name, ValueKind::kImage, {height, width}));
  inputs.push_back(graph.add_input("requested exposure", ValueKind::kParameter, {}));
  for (const ValueId id : graph.add_state("history", {shape.state_words}, ElementType::kInt32))
    inputs.push_back(id);

  const ValueId requested = inputs[nss::kExposure];
  const ValueId cells = graph.add_node("luminance", op::CellLuminance{}, {inputs[nss::kColor], requested});
  inputs[nss::kExposure] = graph.add_node("exposure", op::Exposure{.is_fallback = true}, {cells, requested});
  const ValueId prepared =
      graph.add_node("pre-process", op::NssPrepare{shape.history, height, width}, inputs);
  std::vector<ValueId> heads;
  for (const LoweredOutput& head : lower_model(model, graph, {prepared}).unchecked_outputs())
    heads.push_back(head.value);
  const Shape wanted{1, height, width, nss::kHeadChannels};
  for (size_t i = 0; i < heads.size(); ++i) {
    const Value& head = graph.value(heads[i]);
    expect_nss(head.type == ElementType::kInt8 && head.shape == wanted, "its output '", model.outputs[i],
               "' is ", to_string(head.type), " ", to_string(head.shape), ", not int8 ", to_string(wanted));
  }
  inputs[nss::kDepthOrHeads] = graph.add_node("heads", op::Concat{3}, heads);
  graph.add_output(graph.add_node(
      "post-process", op::NssResolve{shape.history, shape.output.height, shape.output.width, width}, inputs));
  return graph;
}

}  // namespace mf
