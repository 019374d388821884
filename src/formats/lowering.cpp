#include "formats/lowering.h"

#include <algorithm>
#include <set>

#include "base/error.h"

namespace mf {
namespace {

using Ints = std::vector<int64_t>;
constexpr ValueId kAbsent = -1;

// One node's operands and attributes. It remembers which attributes were read, so that one which would
// change the result is never ignored.
class NodeReader {
 public:
  NodeReader(const ModelNode& node, std::vector<ValueId> inputs, Graph& graph, std::string name)
      : node_(node), inputs_(std::move(inputs)), graph_(graph), name_(std::move(name)) {}

  [[nodiscard]] Graph& graph() const { return graph_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has_input(size_t index) const {
    return index < inputs_.size() && inputs_[index] != kAbsent;
  }
  [[nodiscard]] ValueId input(size_t index) const {
    if (!has_input(index)) fail(Fault::kInvalidModel, "input ", index, " is missing");
    return inputs_[index];
  }

  template <class T>
  T attribute(const std::string& key, T fallback) {
    read_.insert(key);
    const auto found = node_.attributes.find(key);
    if (found == node_.attributes.end()) return fallback;
    if (!std::holds_alternative<T>(found->second))
      fail(Fault::kInvalidModel, "'", key, "' has the wrong type");
    return std::get<T>(found->second);
  }

  template <size_t Count>
  std::array<int, Count> small_ints(const std::string& key, int fallback) {
    constexpr int64_t kLargest = 65536;  // No stride or padding exceeds an image's side.
    const Ints values = attribute(key, Ints(Count, fallback));
    if (values.size() != Count) fail(Fault::kInvalidModel, "'", key, "' must have ", Count, " elements");
    std::array<int, Count> result{};
    for (size_t i = 0; i < Count; ++i) {
      if (values[i] < 0 || values[i] > kLargest) fail(Fault::kInvalidModel, "'", key, "' is out of range");
      result[i] = static_cast<int>(values[i]);
    }
    return result;
  }

  template <class T>
  void expect(const std::string& key, const T& fallback, const std::vector<T>& supported) {
    if (std::ranges::find(supported, attribute(key, fallback)) == supported.end()) {
      fail(Fault::kUnsupported, "this value of '", key, "' is not supported");
    }
  }
  void expect_default(const std::string& key, const Ints& fallback) { expect(key, fallback, {fallback}); }

  ValueId finish(op::Operator op, std::vector<ValueId> inputs) {
    for (const auto& [key, value] : node_.attributes) {
      if (!read_.contains(key)) fail(Fault::kUnsupported, "the attribute '", key, "' is not supported");
    }
    return graph_.add_node(name_, std::move(op), std::move(inputs));
  }

 private:
  const ModelNode& node_;
  std::vector<ValueId> inputs_;
  Graph& graph_;
  std::string name_;
  std::set<std::string> read_;
};

ValueId lower_conv(NodeReader& node) {
  const Shape weights = node.graph().value(node.input(1)).shape;
  if (weights.size() != 4)
    fail(Fault::kUnsupported, "the weights are ", to_string(weights), "; only rank 4 is supported");
  node.expect_default("group", {1});
  node.expect_default("kernel_shape", {weights[2], weights[3]});
  node.expect<std::string>("auto_pad", "NOTSET", {"NOTSET"});
  const op::Conv conv{node.small_ints<2>("strides", 1), node.small_ints<2>("dilations", 1),
                      node.small_ints<4>("pads", 0)};
  const ValueId bias = node.has_input(2)
                           ? node.input(2)
                           : node.graph().add_constant(node.name() + ".bias",
                                                       std::make_shared<const Tensor>(Tensor::from_floats(
                                                           {weights[0]}, std::vector<float>(weights[0]))));
  return node.finish(conv, {node.input(0), node.input(1), bias});
}

ValueId lower_relu(NodeReader& node) { return node.finish(op::kRelu, {node.input(0)}); }

ValueId lower_max_pool(NodeReader& node) {
  node.expect<Ints>("kernel_shape", {}, {{2, 2}});
  node.expect<Ints>("strides", {1, 1}, {{2, 2}});
  node.expect_default("pads", {0, 0, 0, 0});
  node.expect_default("dilations", {1, 1});
  node.expect_default("ceil_mode", {0});
  return node.finish(op::max_pool_2x2(node.graph().value(node.input(0)).shape), {node.input(0)});
}

ValueId lower_resize(NodeReader& node) {
  const auto scales = node.has_input(2) ? node.graph().value(node.input(2)).constant : nullptr;
  if (!scales || scales->to_floats() != std::vector<float>{1, 1, 2, 2} || node.has_input(3)) {
    fail(Fault::kUnsupported, "only constant scales of [1, 1, 2, 2] are supported");
  }
  node.expect<std::string>("mode", "nearest", {"nearest"});
  // The pairs of modes that repeat each pixel.
  const auto coordinates = node.attribute<std::string>("coordinate_transformation_mode", "half_pixel");
  node.expect<std::string>("coordinate_transformation_mode", "half_pixel", {"half_pixel", "asymmetric"});
  node.expect<std::string>(
      "nearest_mode", "round_prefer_floor",
      {"round_prefer_floor", coordinates == "asymmetric" ? "floor" : "round_prefer_ceil"});
  return node.finish(op::upsample_2x2(node.graph().value(node.input(0)).shape), {node.input(0)});
}

ValueId lower_concat(NodeReader& node) {
  node.expect<Ints>("axis", {}, {{1}, {-3}});
  std::vector<ValueId> parts(node.input_count());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = node.input(i);
  return node.finish(op::Concat{}, std::move(parts));
}

using Lowering = ValueId (*)(NodeReader&);

Lowering find_lowering(const std::string& operation) {
  constexpr std::pair<const char*, Lowering> kLowerings[] = {{"Concat", lower_concat},
                                                             {"Conv", lower_conv},
                                                             {"MaxPool", lower_max_pool},
                                                             {"Relu", lower_relu},
                                                             {"Resize", lower_resize}};
  for (const auto& [name, lowering] : kLowerings) {
    if (operation == name) return lowering;
  }
  return nullptr;
}

void refuse_unknown_operators(const Model& model) {
  std::set<std::string> unknown;
  for (const ModelNode& node : model.nodes) {
    if (find_lowering(node.operation) == nullptr) unknown.insert(node.operation);
  }
  std::string names;
  for (const std::string& name : unknown) names += (names.empty() ? "" : ", ") + name;
  if (!unknown.empty()) fail(Fault::kUnsupported, "unsupported operators: ", names);
}

void check_input(const ModelInput& input, const Shape& given) {
  const bool fits = std::ranges::equal(input.shape, given, [](int64_t wanted, int64_t extent) {
    return wanted == kFreeExtent || wanted == extent;
  });
  if (!fits) {
    fail(Fault::kInvalidModel, "the input '", input.name, "' is ", to_string(input.shape), ", but is given ",
         to_string(given));
  }
}

}  // namespace

std::vector<ValueId> lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                                 const std::string& prefix) {
  refuse_unknown_operators(model);
  if (inputs.size() != model.inputs.size()) {
    fail(Fault::kInvalidModel, "the model has ", model.inputs.size(), " inputs, but is given ",
         inputs.size());
  }
  std::map<std::string, ValueId> scope;
  auto define = [&](const std::string& name, ValueId id) {
    if (!scope.emplace(name, id).second) fail(Fault::kInvalidModel, "the name '", name, "' is defined twice");
  };
  auto find = [&](const std::string& name) {
    const auto found = scope.find(name);
    if (found == scope.end()) fail(Fault::kInvalidModel, "nothing is named '", name, "'");
    return found->second;
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    check_input(model.inputs[i], graph.value(inputs[i]).shape);
    define(model.inputs[i].name, inputs[i]);
  }
  for (const auto& [name, tensor] : model.weights) define(name, graph.add_constant(prefix + name, tensor));

  for (const ModelNode& node : model.nodes) {
    if (node.outputs.size() != 1) fail(Fault::kUnsupported, node.operation, " must have exactly one output");
    naming_failures(text(node.operation, " '", node.outputs[0], "'"), [&] {
      std::vector<ValueId> operands;
      operands.reserve(node.inputs.size());
      for (const std::string& name : node.inputs) operands.push_back(name.empty() ? kAbsent : find(name));
      NodeReader reader(node, std::move(operands), graph, prefix + node.outputs[0]);
      define(node.outputs[0], find_lowering(node.operation)(reader));
    });
  }
  std::vector<ValueId> outputs;
  outputs.reserve(model.outputs.size());
  for (const std::string& name : model.outputs) outputs.push_back(find(name));
  return outputs;
}

}  // namespace mf
