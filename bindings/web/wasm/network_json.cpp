#include "wasm/network_json.h"

#include <algorithm>
#include <span>

#include "base/error.h"
#include "base/half.h"

namespace mf::web {
namespace {

Json list_of(const auto& numbers) {
  Json list = Json::array();
  for (const auto number : numbers) list.push(number);
  return list;
}

// Null for one that network_stages.ts does not have.
const char* operation_of(const Graph& graph, const Node& node) {
  const Shape& input = graph.value(node.inputs[0]).shape;
  if (const auto* conv = std::get_if<op::Conv>(&node.op)) {
    const Shape& filter = graph.value(node.inputs[1]).shape;
    return *conv == op::Conv{.pad = {1, 1, 1, 1}} && filter[2] == 3 && filter[3] == 3 ? "conv2d" : nullptr;
  }
  if (const auto* map = std::get_if<op::Elementwise>(&node.op)) return *map == op::kRelu ? "relu" : nullptr;
  if (const auto* concat = std::get_if<op::Concat>(&node.op)) return concat->axis == 1 ? "concat" : nullptr;
  const auto* resample = std::get_if<op::Resample>(&node.op);
  if (resample == nullptr || input.size() != 4) return nullptr;
  if (*resample == op::max_pool_2x2(input)) return "maxPool2d";
  return *resample == op::upsample_2x2(input) ? "resample2d" : nullptr;
}

}  // namespace

Json describe_network(const Graph& graph, std::vector<std::vector<uint16_t>>& kept) {
  const auto halves = [&](ValueId id) {
    std::vector<uint16_t>& bits = kept.emplace_back();
    for (const float weight : graph.value(id).constant->to_floats()) bits.push_back(float_to_half(weight));
    return Json::array({reinterpret_cast<uintptr_t>(bits.data()), bits.size()});
  };
  std::vector<int> numbers(graph.values().size(), -1);
  int count = numbers[graph.inputs()[0]] = 0;
  Json nodes = Json::array();
  for (const Node& node : graph.nodes()) {
    const char* operation = operation_of(graph, node);
    const bool is_conv = std::holds_alternative<op::Conv>(node.op);
    std::vector<int> inputs;
    for (const ValueId id : std::span(node.inputs).first(is_conv ? 1 : node.inputs.size()))
      inputs.push_back(numbers[id]);
    if (operation == nullptr || std::ranges::count(inputs, -1) != 0)
      fail(Fault::kUnsupported, "'", graph.value(node.output).name,
           "' is not a layer of a U-Net, as WebNN needs");
    Json described = Json::object({{"op", operation}, {"inputs", list_of(inputs)}});
    if (is_conv) {
      described.set("filter", halves(node.inputs[1]));
      described.set("filterShape", list_of(graph.value(node.inputs[1]).shape));
      described.set("bias", halves(node.inputs[2]));
    }
    nodes.push(described);
    numbers[node.output] = ++count;
  }
  if (numbers[graph.outputs()[0]] != count)
    fail(Fault::kUnsupported, "the model's last node is not its output");
  return Json::object({{"inputShape", list_of(graph.value(graph.inputs()[0]).shape)},
                       {"outputShape", list_of(graph.value(graph.outputs()[0]).shape)},
                       {"nodes", nodes}});
}

}  // namespace mf::web
