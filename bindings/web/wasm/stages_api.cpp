// The denoiser without its main network, for an executor of the page's; see
// bindings/web/src/network_stages.ts.
#include "api/recording.h"
#include "api/webgpu_images.h"
#include "backends/gpu/webgpu/encoder.h"
#include "backends/gpu/webgpu/open_device.h"
#include "effects/denoise/denoise_graph.h"
#include "wasm/network_json.h"

using namespace mf;
using namespace mf::api;
using web::Json;

namespace {

// One side of the network. With fp16 tensors, the casts at its edge cost no step.
Instance make_side(const mf_device& device, const Graph& graph, ElementType precision) {
  return {device.device,
          {},
          {.build_graph = [&](Extent /*size*/) { return graph; },
           .blocked_type = [precision](const Graph& /*graph*/) { return precision; },
           .steps = {.precision = Precision::kFp16},
           .ladder = std::vector<Extent>()}};
}

}  // namespace

struct WebStages {
  WebStages(const mf_device& opened, const DenoiseSettings& chosen, const SplitDenoiseGraph& graphs)
      : device(opened),
        settings(chosen),
        network(web::describe_network(graphs.network, weights)),
        before(make_side(opened, graphs.before, chosen.precision)),
        after(make_side(opened, graphs.after, chosen.precision)) {}

  mf_device device;
  DenoiseSettings settings;
  std::vector<std::vector<uint16_t>> weights;
  Json network;
  Instance before;
  Instance after;
  HeldScale held_scale;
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
    const bool is_held = stages->held_scale.is_held(job.input_scale, given->scale_use);
    std::vector<Binding> bindings{{.parameter = requested_scale(settings.content, job.input_scale, is_held)}};
    for (const Image& input : inputs.first(is_after ? 1 : inputs.size()))
      bindings.push_back({.image = input});
    bindings.push_back({.tensor = {.external = {reinterpret_cast<uintptr_t>(tensor)}}});
    if (is_after) bindings.push_back({.image = job.output});
    bindings.emplace_back();  // The scale.
    Instance& side = is_after ? stages->after : stages->before;
    webgpu::Encoder commands(webgpu::context_of(*stages->device.device), encoder);
    side.record(commands, side.find({}), {.bindings = bindings});
  });
}

mf_status web_stages_get_outcome(WebStages* stages, bool is_after, mf_frame_outcome* outcome) {
  return guarded([&] {
    write_outcome(is_after ? stages->after : stages->before, outcome);
    if (!is_after) stages->held_scale.note_report(outcome->input_scale);
  });
}
}
