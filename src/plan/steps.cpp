#include "plan/steps.h"

#include "base/error.h"

namespace mf {
namespace {

// Leaves room in an int for halos, and for doubling once more.
constexpr int64_t kMaxExtent = int64_t{1} << 20;

PlanValue describe(const Value& value) {
  PlanValue result{.name = value.name, .kind = value.kind, .extent = {1, 1}};
  if (value.kind == ValueKind::kConstant) return result;
  if (value.kind == ValueKind::kTensor) result.kind = ValueKind::kFeatures;
  const Shape& shape = value.shape;
  for (const int64_t extent : shape) {
    if (extent > kMaxExtent)
      fail(Fault::kUnsupported, "'", value.name, "' is ", to_string(shape), ", which is too large");
  }
  if (value.kind == ValueKind::kTensor) result.channels = static_cast<int>(shape[1]);
  if (!shape.empty()) result.extent.width = static_cast<int>(shape.back());
  if (shape.size() > 1) result.extent.height = static_cast<int>(shape[shape.size() - 2]);
  return result;
}

class StepBuilder {
 public:
  StepBuilder(const Graph& graph, const Node& node, Plan& plan) : graph_(graph), node_(node), plan_(plan) {}

  void operator()(const op::Conv& conv) {
    const Value& weights = graph_.value(node_.inputs[1]);
    const op::Conv same{.pad = {1, 1, 1, 1}};
    if (weights.shape[2] != 3 || weights.shape[3] != 3 || conv.stride != same.stride ||
        conv.dilation != same.dilation || conv.pad != same.pad) {
      fail(Fault::kUnsupported, "Conv '", plan_.values[node_.output].name,
           "': only 3x3 kernels with stride 1, dilation 1 and padding 1 are supported");
    }
    ConvStep step{.fine_channels = static_cast<int>(weights.shape[1]),
                  .output_channels = static_cast<int>(weights.shape[0]),
                  .weights = weights.constant->to_floats(),
                  .bias = graph_.value(node_.inputs[2]).constant->to_floats()};
    plan_.steps.push_back({layer_name(weights), std::move(step), {node_.inputs[0]}, node_.output});
  }

  void operator()(const op::Elementwise& /*relu*/) { add(RemapStep{.relu = true}); }
  void operator()(const op::Resample& resample) {
    add(RemapStep{.resample = resample.combine == op::Resample::Combine::kMax
                                  ? RemapStep::Resample::kPool
                                  : RemapStep::Resample::kUpsample});
  }
  template <class Other>
  void operator()(const Other& /*other*/) {
    fail(Fault::kUnsupported, "'", plan_.values[node_.output].name, "' cannot be planned");
  }

  // Kernels stack two at a time. Starting from the back leaves a leading upsample free to be fused.
  void operator()(const op::Concat& /*concat*/) {
    std::vector<int> parts = node_.inputs;
    while (parts.size() > 2) {
      const std::vector<int> pair(parts.end() - 2, parts.end());
      PlanValue partial = plan_.values[node_.output];
      partial.name += text(".", parts.size() - 2);
      partial.channels = plan_.values[pair[0]].channels + plan_.values[pair[1]].channels;
      parts.pop_back();
      parts.back() = static_cast<int>(plan_.values.size());
      plan_.steps.push_back({partial.name, RemapStep{}, pair, parts.back()});
      plan_.values.push_back(std::move(partial));
    }
    plan_.steps.push_back({plan_.values[node_.output].name, RemapStep{}, parts, node_.output});
  }

  void operator()(const op::CellLuminance& cells) { add(cells); }
  void operator()(const op::Exposure& exposure) { add(exposure); }

  void operator()(const op::Encode& encode) {
    const Extent image = plan_.values[node_.inputs[1]].extent;
    Extent& repair = plan_.repair_extent;
    if (encode.repair) repair = {std::max(repair.width, image.width), std::max(repair.height, image.height)};
    add(encode);
  }

  void operator()(const op::Decode& decode) {
    plan_.values[node_.output].channels = decode.inner_channels;
    add(decode);
  }

 private:
  void add(StepOperation operation) {
    plan_.steps.push_back(
        {plan_.values[node_.output].name, std::move(operation), node_.inputs, node_.output});
  }

  const Graph& graph_;
  const Node& node_;
  Plan& plan_;
};

}  // namespace

Plan steps_from_graph(const Graph& graph, const Target& target) {
  Plan plan{.target = target};
  for (const Value& value : graph.values()) plan.values.push_back(describe(value));
  for (const auto* bound : {&graph.inputs(), &graph.outputs()}) {
    for (const ValueId id : *bound) {
      PlanValue& value = plan.values[id];
      if (value.kind == ValueKind::kFeatures) {
        fail(Fault::kUnsupported, "'", value.name, "': a plan must begin and end with images");
      }
      value.binding = plan.binding_count++;
    }
  }
  plan.input_count = static_cast<int>(graph.inputs().size());
  for (const Node& node : graph.nodes()) std::visit(StepBuilder(graph, node, plan), node.op);
  return plan;
}

std::vector<std::vector<int>> find_readers(const Plan& plan) {
  std::vector<std::vector<int>> readers(plan.values.size());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    for (const int input : plan.steps[step].inputs) readers[input].push_back(static_cast<int>(step));
  }
  return readers;
}

}  // namespace mf
