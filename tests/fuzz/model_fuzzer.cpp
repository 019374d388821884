// Reads a file of the kind MIDFRAME_FUZZED, and takes it through lowering and planning, as a runner would.
#include <algorithm>

#include "base/error.h"
#include "formats/checked_model.h"
#include "formats/signature.h"
#include "plan/planner.h"

namespace mf {
namespace {

// Survives a U-Net's four poolings.
constexpr int64_t kFreeSide = 16;
constexpr int64_t kMostFixedElements = 4096;

void plan_model(const Model& model, size_t variant) {
  Graph graph;
  std::vector<ValueId> inputs;
  for (const ModelInput& input : model.inputs) {
    Shape shape = input.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == kFreeExtent) shape[axis] = axis == 0 ? 1 : kFreeSide;
    }
    const int64_t count = element_count(shape);
    if (!input.is_fixed) {
      inputs.push_back(graph.add_input(input.name, ValueKind::kTensor, shape, input.type));
      continue;
    }
    if (count > kMostFixedElements) return;
    const Tensor ones = is_float(input.type)
                            ? Tensor::from_floats(shape, std::vector<float>(count, 1), input.type)
                            : Tensor::from_integers(shape, Shape(count, 1), input.type);
    inputs.push_back(graph.add_constant(input.name, std::make_shared<const Tensor>(ones)));
  }
  for (const ValueId output : lower_model(model, graph, inputs)) graph.add_output(output);
  Plan plan = plan_steps(graph, {.least_feature_pixels = 16, .least_feature_weights = 1},
                         {variant % 4 != 0, static_cast<Precision>(variant / 4 % 4)});
  plan_tiles(plan);
}

// Each tensor is added to an input.
Model model_of(Weights weights) {
  Model model{.weights = std::move(weights)};
  for (const auto& [name, tensor] : model.weights) {
    model.inputs.push_back({name + ".x", tensor->shape, tensor->type});
    model.nodes.push_back({"Add", {name + ".x", name}, {name + ".y"}});
    model.outputs.push_back(name + ".y");
  }
  return model;
}

void try_file(std::span<const std::byte> file) {
  const FileKind kind = recognise_file(file);
  if (kind != FileKind::MIDFRAME_FUZZED) return;
  const CheckedModel checked =
      kind == FileKind::kSafetensors ? check_model(model_of(load_weights(file))) : load_model(file);
  plan_model(checked.model, file.size());
}

}  // namespace
}  // namespace mf

// Any exception but the library's own is a finding, and so is one that blames the library itself.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    mf::try_file(std::as_bytes(std::span(data, size)));
  } catch (const mf::Error& error) {
    if (error.fault() == mf::Fault::kInternal) throw;
  }
  return 0;
}
