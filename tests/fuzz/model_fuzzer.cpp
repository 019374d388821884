// Reads a model of the kind MIDFRAME_FUZZED, and plans it as a runner, a denoiser and an upscaler would.
// A small plan also runs on the CPU.
#include <algorithm>
#include <sstream>

#include "backends/cpu/cpu_device.h"
#include "base/error.h"
#include "compiler/planner.h"
#include "effects/denoise/denoise_graph.h"
#include "effects/upscale/upscale_graph.h"
#include "fuzzer.h"
#include "import/checked_model.h"
#include "import/formats.h"
#include "runtime/executable.h"

namespace mf {
namespace {

using File = std::span<const std::byte>;

// Survives a U-Net's four poolings.
constexpr int kFreeSide = 16;
constexpr int64_t kMostFixedElements = 4096;
// Of a value in a graph that runs, which then takes milliseconds.
constexpr int64_t kMostRunElements = 1 << 14;

// A refusal that blames the library itself is a finding.
void allowing_refusal(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.fault() == Fault::kInternal) throw;
  }
}

// The file's length chooses among the devices and settings, so that a finding repeats.
struct Setting {
  explicit Setting(size_t length)
      : options{length % 7 != 0, static_cast<Precision>(length % 4)}, is_cpu(length % 3 != 0) {
    static const auto devices = [] {
      std::vector<std::shared_ptr<Device>> all;
      for (const std::string& name : cpu::available_simd_targets())
        all.push_back(cpu::create_device({.threads = 1}, name));
      return all;
    }();
    device = devices[length / 4 % devices.size()].get();
    constexpr Target kWebGpuLike{.blocked_type = ElementType::kFloat16,
                                 .has_border = true,
                                 .max_buffer_bytes = 256 << 20,
                                 .max_value_bytes = 128 << 20,
                                 .may_read_and_write_one_buffer = false,
                                 .fuses_epilogues = true};
    target = is_cpu ? device->target(ElementType::kFloat32) : kWebGpuLike;
    if (length % 5 < 2) return;
    // Even tiny convolutions then run on blocked tensors.
    target.least_blocked_pixels = target.least_blocked_weights = target.least_partition_convs = 1;
  }

  [[nodiscard]] std::shared_ptr<const Plan> plan(const Graph& graph) const {
    auto result = std::make_shared<Plan>(plan_steps(graph, target, options));
    plan_tiles(*result);
    return result;
  }

  StepOptions options;
  bool is_cpu;
  Device* device;
  Target target;
};

Graph lower(const Model& model) {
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
    if (count > kMostFixedElements) fail(Fault::kUnsupported, "too much to make up");
    const Tensor ones = is_float(input.type)
                            ? Tensor::from_floats(shape, std::vector<float>(count, 1), input.type)
                            : Tensor::from_integers(shape, Shape(count, 1), input.type);
    inputs.push_back(graph.add_constant(input.name, std::make_shared<const Tensor>(ones)));
  }
  const LoweredModel lowered = lower_model(model, graph, inputs);
  if (lowered.status >= 0) graph.add_output(lowered.status);
  for (const LoweredOutput& output : lowered.outputs) {
    graph.add_output(output.value);
    for (const Length& length : output.lengths) graph.add_output(length.count);
  }
  return graph;
}

// The file's own bytes are the inputs, so there are wild indices and NaNs among them.
void run(const Graph& graph, const std::shared_ptr<const Plan>& plan, Device& device, File file) {
  std::vector<std::vector<std::byte>> tensors;
  std::vector<Binding> bindings;
  for (const auto* ports : {&graph.inputs(), &graph.outputs()}) {
    for (const ValueId id : *ports) {
      const Value& value = graph.value(id);
      std::vector<std::byte>& bytes = tensors.emplace_back(element_count(value.shape) * size_of(value.type));
      for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = file[i % file.size()];
      bindings.push_back({.tensor = {.host = bytes.data()}});
    }
  }
  const Executable executable(device, *plan, {}, {}, nullptr);
  fuzz::expect(executable.steps().size() == plan->steps.size(), "each step has a profile");
  executable.executor().run(bindings, {});
}

void plan_runner(const Model& model, const Setting& setting, File file) {
  const Graph graph = lower(model);
  const std::shared_ptr<const Plan> plan = setting.plan(graph);
  const auto is_small = [](const Value& value) { return element_count(value.shape) <= kMostRunElements; };
  if (!setting.is_cpu) return;
  // This lays out each kernel's work, however large, and allocates none of it.
  std::ignore = setting.device->fixed_bytes(*plan);
  if (std::ranges::all_of(graph.values(), is_small)) run(graph, plan, *setting.device, file);
}

void plan_effect(const CheckedModel& checked, Setting setting) {
  setting.options = {};
  if (checked.model.inputs.size() != 1 || checked.model.inputs[0].shape.size() != 4) return;
  if (checked.model.inputs[0].type == ElementType::kInt8) {
    const UpscaleShape shape{
        .network = {kFreeSide, kFreeSide}, .output = {2 * kFreeSide, 2 * kFreeSide}, .state_words = 1 << 16};
    std::ignore = setting.plan(build_upscale_graph(checked.model, shape));
    return;
  }
  const DenoiseSettings settings{.extent = {kFreeSide + 1, kFreeSide},
                                 .model = std::make_shared<const CheckedModel>(checked)};
  std::ignore = setting.plan(build_denoise_graph(settings, load_networks(settings)));
}

// Weights alone are no network, so each tensor is added to an input.
Model model_of(Weights weights) {
  Model model{.weights = std::move(weights)};
  for (const auto& [name, tensor] : model.weights) {
    model.inputs.push_back({name + ".x", tensor->shape, tensor->type});
    model.nodes.push_back({"Add", {name + ".x", name}, {name + ".y"}});
    model.outputs.push_back(name + ".y");
  }
  return model;
}

void try_model(File file) {
  const FileKind kind = recognise_file(file);
  if (kind != FileKind::MIDFRAME_FUZZED) return;
  std::istringstream stream(std::string(reinterpret_cast<const char*>(file.data()), file.size()));
  if (kind == FileKind::kOnnx) survey_onnx(stream);
  if (kind == FileKind::kSafetensors) allowing_refusal([&] { survey_safetensors(stream); });
  const CheckedModel checked =
      kind == FileKind::kSafetensors ? check_model(model_of(load_weights(file))) : load_model(file);
  const Setting setting(file.size());
  allowing_refusal([&] { plan_runner(checked.model, setting, file); });
  plan_effect(checked, setting);
}

}  // namespace
}  // namespace mf

void fuzz::try_file(std::span<const std::byte> file) {
  mf::allowing_refusal([&] { mf::try_model(file); });
}
