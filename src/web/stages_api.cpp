// The denoiser without its main network, for an executor of the page's; see web/src/network_stages.ts.
#include "api/recording.h"
#include "api/webgpu_images.h"
#include "base/half.h"
#include "denoise/denoise_graph.h"
#include "plan/planner.h"
#include "web/json.h"
#include "webgpu/bound_plan.h"

using namespace mf;
using namespace mf::api;
using web::Json;

namespace {

// One side of the network. With fp16 tensors, the casts at its edge cost no step.
class Side {
 public:
  Side(Device& device, const Graph& graph, ElementType precision)
      : plan_(std::make_shared<Plan>(
            plan_steps(graph, device.target(precision), {.precision = Precision::kFp16}))) {
    plan_tiles(*plan_);
    tiles_ = list_tiles(*plan_);
    runner_ = device.create_runner(plan_);
    outcomes.follow(runner_, {});
  }

  void record(WGPUCommandEncoder encoder, std::span<const Binding> bindings) {
    webgpu::Pass pass{encoder};
    runner_->recorder()->record(&pass, {.bindings = bindings, .tiles = tiles_});
  }

  OutcomeLog outcomes;

 private:
  std::shared_ptr<Plan> plan_;
  std::vector<Tile> tiles_;
  std::shared_ptr<Runner> runner_;
};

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

// Weights are given as the address and the count of their halves, which `kept` holds.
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

}  // namespace

struct WebStages {
  WebStages(const mf_device& opened, const DenoiseSettings& chosen, const SplitDenoiseGraph& graphs)
      : device(opened),
        settings(chosen),
        network(describe_network(graphs.network, weights)),
        before(*opened.device, graphs.before, chosen.precision),
        after(*opened.device, graphs.after, chosen.precision) {}

  mf_device device;
  DenoiseSettings settings;
  std::vector<std::vector<uint16_t>> weights;
  Json network;
  Side before;
  Side after;
};

extern "C" {

mf_status web_stages_create(mf_device* device, const mf_denoiser_options* options, WebStages** stages) {
  return create_handle(stages, [&] {
    const DenoiseSettings settings = read_denoise_settings(options, *device->device);
    return std::make_unique<WebStages>(*device, settings, build_split_denoise_graph(settings));
  });
}

void web_stages_release(WebStages* stages) { delete stages; }

const char* web_stages_describe(const WebStages* stages) { return stages->network.c_str(); }

// `tensor` is the network's input, or after it its output.
mf_status web_stages_record(WebStages* stages, bool is_after, WGPUCommandEncoder encoder,
                            const mf_webgpu_denoise_job* given, WGPUBuffer tensor) {
  return guarded([&] {
    const DenoiseSettings& settings = stages->settings;
    const FrameDenoiseJob job = read_denoise_job(settings, *given, WebGpuImageReader{stages->device});
    const std::span inputs = std::span(job.inputs).first(1 + settings.guide_count);
    check_denoise_job(settings, inputs, job.output, job.input_scale, settings.extent);
    if (job.exposure) fail(Fault::kUnsupported, "WebNN takes an input scale, but no exposure on the GPU");
    std::vector<Binding> bindings{{.parameter = requested_scale(settings.content, job.input_scale)}};
    for (const Image& input : inputs.first(is_after ? 1 : inputs.size()))
      bindings.push_back({.image = input});
    bindings.push_back({.tensor = {.borrowed = {reinterpret_cast<uintptr_t>(tensor)}}});
    if (is_after) bindings.push_back({.image = job.output});
    bindings.emplace_back();  // The scale.
    (is_after ? stages->after : stages->before).record(encoder, bindings);
  });
}

mf_status web_stages_get_outcome(WebStages* stages, bool is_after, mf_frame_outcome* outcome) {
  return guarded([&] { write_outcome((is_after ? stages->after : stages->before).outcomes, outcome); });
}
}
