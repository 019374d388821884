#include "import/checked_model.h"

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/error.h"
#include "base/files.h"
#include "base/system.h"
#include "import/formats.h"
#include "import/limits.h"

namespace mf {
namespace {

// Stands in for a free height or width: it survives ten poolings.
constexpr int64_t kTrialExtent = 1024;
// A job compares each input and output with all others. A large model with its weights as inputs has 2,000.
constexpr size_t kMaxPorts = 4096;
// Far above any real network, and low enough that a layer's weights can be counted in an int.
constexpr int64_t kMaxChannels = 8192;

bool has_free_extents(const Model& model) {
  return std::ranges::any_of(model.inputs, [](const ModelInput& input) {
    return std::ranges::count(input.shape, kFreeExtent) != 0;
  });
}

bool takes_feature_maps(const Model& model) {
  if (model.inputs.size() != 1) return false;
  const ModelInput& input = model.inputs[0];
  return input.shape.size() == 4 && is_float(input.type) && !input.is_fixed && input.shape[0] <= 1 &&
         input.shape[1] != kFreeExtent && std::ranges::count(input.shape, 0) == 0;
}

// Whether a failure at the trial's size is the model's fault, rather than that size's.
bool suits_any_size(const Model& model) {
  constexpr std::string_view kOperators[] = {"Concat", "Conv", "MaxPool", "Relu", "Resize"};
  return takes_feature_maps(model) && std::ranges::all_of(model.nodes, [&](const ModelNode& node) {
           return std::ranges::count(kOperators, node.operation) != 0;
         });
}

struct Trial {
  Graph graph;
  std::vector<LoweredOutput> outputs;
};

Trial lower_on_trial(const Model& model) {
  Graph graph;
  for (const ModelInput& input : model.inputs) {
    Shape shape = input.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == kFreeExtent) shape[axis] = axis == 0 ? 1 : kTrialExtent;
    }
    graph.add_input(input.name, ValueKind::kTensor, shape, input.type);
  }
  std::vector<LoweredOutput> outputs = lower_model(model, graph, graph.inputs()).outputs;
  for (const LoweredOutput& output : outputs) graph.add_output(output.value);
  return {std::move(graph), std::move(outputs)};
}

void check_layer(const Graph& graph, const Node& conv) {
  for (const ValueId id : {conv.inputs[1], conv.inputs[2]}) {
    const Value& value = graph.value(id);
    if (!std::ranges::all_of(value.constant->to_floats(), [](float x) { return std::isfinite(x); }))
      fail(Fault::kInvalidModel, "'", value.name, "' holds a NaN or an infinity");
  }
  for (const ValueId id : {conv.inputs[0], conv.output}) {
    const Value& value = graph.value(id);
    if (value.shape[1] > kMaxChannels)
      fail(Fault::kUnsupported, "'", value.name, "' has ", value.shape[1], " channels; the limit is ",
           kMaxChannels);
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
          .input_channels = static_cast<int>(graph.value(conv.inputs[0]).shape[1]),
          .output_channels = static_cast<int>(weights.shape[0]),
          .downscale = static_cast<int>(std::max<int64_t>(model_input[3] / output[3], 1)),
          .parameters = static_cast<uint64_t>(taps + weights.shape[0]),
          .multiply_adds_per_pixel = static_cast<double>(taps) * pixels(output) / pixels(model_input)};
}

BlockedSummary summarise(const Graph& graph) {
  const Shape& input = graph.value(graph.inputs()[0]).shape;
  const Shape& output = graph.value(graph.outputs()[0]).shape;
  BlockedSummary summary{.input_channels = static_cast<int>(input[1]),
                         .output_channels = output.size() == 4 ? static_cast<int>(output[1]) : 0};
  for (const Node& node : graph.nodes()) {
    if (std::holds_alternative<op::Conv>(node.op)) {
      check_layer(graph, node);
      summary.layers.push_back(summarise_layer(graph, node, input));
    }
    // One pixel is what global pooling leaves, whatever the size.
    const Shape& shape = graph.value(node.output).shape;
    if (shape.size() != 4 || shape[3] <= 1 ||
        input[3] / shape[3] != input[2] / std::max<int64_t>(shape[2], 1))
      continue;
    summary.size_multiple =
        std::max(summary.size_multiple, static_cast<int>(std::min(input[3] / shape[3], kTrialExtent)));
  }
  return summary;
}

// Where an input has a free extent, only the channels of feature maps are known not to follow it.
void declare_outputs(Model& model, const Trial& trial) {
  for (size_t i = 0; i < model.outputs.size(); ++i) {
    const Value& value = trial.graph.value(trial.outputs[i].value);
    ModelOutput& output = model.declared_outputs[i];
    output = {output.name, value.shape, value.type};
    output.extent_names.resize(value.shape.size());
    for (const Length& length : trial.outputs[i].lengths) output.shape[length.axis] = kFreeExtent;
    if (!has_free_extents(model)) continue;
    std::ranges::fill(output.shape, kFreeExtent);
    if (suits_any_size(model) && value.shape.size() == 4)
      output.shape = {model.inputs[0].shape[0], value.shape[1], kFreeExtent, kFreeExtent};
  }
}

CheckedModel wired(Model model, bool drops_unused) {
  if (model.outputs.empty()) fail(Fault::kInvalidModel, "a model needs an output");
  check_count(model.nodes.size(), kMaxNodes, "nodes");
  check_count(model.inputs.size(), kMaxPorts, "inputs");
  check_count(model.outputs.size(), kMaxPorts, "outputs");
  sort_nodes(model);
  if (drops_unused) drop_unused(model);
  find_fixed_inputs(model);
  for (ModelInput& input : model.inputs) input.extent_names.resize(input.shape.size());
  for (size_t i = model.declared_outputs.size(); i < model.outputs.size(); ++i)
    model.declared_outputs.push_back({.name = model.outputs[i], .has_rank = false});
  CheckedModel checked;
  checked.operators = list_operators(model);
  checked.model = std::move(model);
  return checked;
}

CheckedModel load_any(std::span<const std::byte> file, const std::filesystem::path& path) {
  switch (recognise_file(file)) {
    case FileKind::kTza: return check_model(unet_from_weights(read_tza(file)));
    case FileKind::kOnnx: return wired(read_onnx(file, path), true);
    case FileKind::kVgf: return wired(read_vgf(file), true);
    case FileKind::kSafetensors: break;
  }
  fail(Fault::kInvalidModel,
       "a safetensors file holds weights but no network; add it to a builder, or export the model to ONNX");
}

// What makes a file long is checked before it is read.
std::vector<std::byte> read_model_file(const std::filesystem::path& path) {
  if (const std::vector<std::byte> start = read_signature(path); !start.empty()) {
    naming_failures(to_utf8(path), [&] {
      const FileKind kind = recognise_file(start);
      std::ifstream stream(system_path(path), std::ios::binary);
      if (kind == FileKind::kOnnx) survey_onnx(stream);
      if (kind == FileKind::kSafetensors) survey_safetensors(stream);
    });
  }
  return read_file(path, kMaxModelBytes);
}

}  // namespace

CheckedModel check_model(Model model) {
  if (model.inputs.empty() || model.outputs.empty())
    fail(Fault::kInvalidModel, "a model needs an input and an output");
  CheckedModel checked = wired(std::move(model), false);
  refuse_unsupported(checked.model);
  if (std::ranges::any_of(checked.model.inputs, &ModelInput::is_fixed)) return checked;
  Trial trial;
  try {
    trial = lower_on_trial(checked.model);
  } catch (const Error& error) {
    const bool awaits_bound = error.fault() == Fault::kInvalidArgument;
    if (!awaits_bound && (!has_free_extents(checked.model) || suits_any_size(checked.model))) throw;
    return checked;
  }
  declare_outputs(checked.model, trial);
  if (takes_feature_maps(checked.model)) static_cast<BlockedSummary&>(checked) = summarise(trial.graph);
  return checked;
}

CheckedModel load_model(std::span<const std::byte> file) { return load_any(file, {}); }

CheckedModel load_model(const std::filesystem::path& path) {
  const std::vector<std::byte> file = read_model_file(path);
  CheckedModel checked = naming_failures(to_utf8(path), [&] { return load_any(file, path); });
  checked.origin = to_utf8(path);
  return checked;
}

BlockedSummary summarise_blocked(const CheckedModel& checked) {
  if (checked.input_channels != 0) return static_cast<const BlockedSummary&>(checked);
  refuse_unsupported(checked.model);
  if (!takes_feature_maps(checked.model))
    fail(Fault::kInvalidModel,
         "it must have one input, of floats and of the shape [1, channels, height, width]");
  return summarise(lower_on_trial(checked.model).graph);
}

Weights load_weights(std::span<const std::byte> file) {
  const FileKind kind = recognise_file(file);
  if (kind == FileKind::kSafetensors) return read_safetensors(file);
  if (kind != FileKind::kTza) fail(Fault::kInvalidModel, "weights must be a safetensors or a TZA file");
  return read_tza(file);
}

Weights load_weights(const std::filesystem::path& path) {
  const std::vector<std::byte> file = read_model_file(path);
  return naming_failures(to_utf8(path), [&] { return load_weights(file); });
}

}  // namespace mf
