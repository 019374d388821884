#include "formats/checked_model.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/files.h"
#include "formats/lowering.h"
#include "formats/tza.h"
#include "formats/unet.h"

namespace mf {
namespace {

// Stands in for a free height or width: it survives ten poolings.
constexpr int64_t kTrialExtent = 1024;
// Far above any real network, and low enough that a layer's weights can be counted in an int.
constexpr int64_t kMaxChannels = 8192;

Shape trial_shape(Shape shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == kFreeExtent) shape[axis] = axis == 0 ? 1 : kTrialExtent;
  }
  return shape;
}

void check_values(const Graph& graph) {
  for (const Value& value : graph.values()) {
    if (value.constant &&
        !std::ranges::all_of(value.constant->to_floats(), [](float x) { return std::isfinite(x); })) {
      fail(Fault::kInvalidModel, "'", value.name, "' holds a NaN or an infinity");
    }
    if (value.kind == ValueKind::kTensor && value.shape[1] > kMaxChannels) {
      fail(Fault::kUnsupported, "'", value.name, "' has ", value.shape[1], " channels; the limit is ",
           kMaxChannels);
    }
  }
}

LayerSummary summarise_layer(const Graph& graph, const Node& conv, const Shape& model_input) {
  const Value& weights = graph.value(conv.inputs[1]);
  const Shape& output = graph.value(conv.output).shape;
  const int64_t taps = element_count(weights.shape);
  const auto pixels = [](const Shape& shape) {
    return static_cast<double>(shape[2]) * static_cast<double>(shape[3]);
  };
  return {.name = layer_name(weights),
          .weight_type = weights.constant->type,
          .input_channels = static_cast<int>(weights.shape[1]),
          .output_channels = static_cast<int>(weights.shape[0]),
          .downscale = static_cast<int>(std::max<int64_t>(model_input[3] / output[3], 1)),
          .parameters = static_cast<uint64_t>(taps + weights.shape[0]),
          .multiply_adds_per_pixel = static_cast<double>(taps) * pixels(output) / pixels(model_input)};
}

}  // namespace

CheckedModel check_model(Model model) {
  if (model.inputs.empty() || model.outputs.empty())
    fail(Fault::kInvalidModel, "a model needs an input and an output");
  Graph graph;
  for (const ModelInput& input : model.inputs) {
    if (input.shape.size() != 4) fail(Fault::kUnsupported, "the input '", input.name, "' must have rank 4");
    graph.add_input(input.name, ValueKind::kTensor, trial_shape(input.shape));
  }
  const Value output = graph.value(lower_model(model, graph, graph.inputs()).front());
  if (output.kind != ValueKind::kTensor)
    fail(Fault::kInvalidModel, "the output '", output.name, "' is a weight");
  check_values(graph);

  const Shape& input = graph.value(graph.inputs().front()).shape;
  CheckedModel checked{.model = std::move(model),
                       .input_channels = static_cast<int>(input[1]),
                       .output_channels = static_cast<int>(output.shape[1])};
  for (const Node& node : graph.nodes()) {
    const int64_t downscale = input[3] / graph.value(node.output).shape[3];
    checked.size_multiple =
        std::max(checked.size_multiple, static_cast<int>(std::min(downscale, kTrialExtent)));
    if (std::holds_alternative<op::Conv>(node.op))
      checked.layers.push_back(summarise_layer(graph, node, input));
  }
  return checked;
}

CheckedModel load_model(std::span<const std::byte> file) {
  return check_model(unet_from_weights(read_tza(file)));
}

CheckedModel load_model(const std::filesystem::path& path) {
  const std::vector<std::byte> file = read_file(path, kMaxModelBytes);
  CheckedModel checked = naming_failures(to_utf8(path), [&] { return load_model(std::span(file)); });
  checked.origin = to_utf8(path);
  return checked;
}

}  // namespace mf
