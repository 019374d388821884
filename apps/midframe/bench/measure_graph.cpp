#include "bench/measure_graph.h"

#include <algorithm>

#include "support/stopwatch.h"
#include "support/text.h"

namespace midframe::tool {
namespace {

// Copies of arrays in a device's buffers. Fixed inputs and empty arrays stay in host memory.
class DeviceTensors {
 public:
  DeviceTensors(const Device& device, const std::vector<NamedArray>& arrays,
                const std::vector<mf_tensor_info>& described = {})
      : views_(views_of(arrays)), buffers_(arrays.size()) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      const auto port = std::ranges::find(described, arrays[i].name, &mf_tensor_info::name);
      if (views_[i].bytes == 0 || (port != described.end() && port->is_fixed != 0)) continue;
      views_[i].buffer = buffers_[i].emplace(device, views_[i].bytes).get();
      views_[i].data = nullptr;
    }
    write(arrays);
  }

  [[nodiscard]] const std::vector<mf_tensor>& views() const { return views_; }

  void write(const std::vector<NamedArray>& arrays) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (std::optional<Buffer>& buffer = buffers_[i]) buffer->write(0, arrays[i].array.bytes);
    }
  }

  void read(std::vector<NamedArray>& arrays) const {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (const std::optional<Buffer>& buffer = buffers_[i]) buffer->read(0, arrays[i].array.bytes);
    }
  }

 private:
  std::vector<mf_tensor> views_;
  std::vector<std::optional<Buffer>> buffers_;
};

// Outputs start as the inverse of what is expected, so that any byte that a run leaves unwritten shows.
std::vector<NamedArray> inverted(std::vector<NamedArray> arrays) {
  for (NamedArray& each : arrays) {
    for (std::byte& byte : each.array.bytes) byte = ~byte;
  }
  return arrays;
}

}  // namespace

GraphMeasurement measure_graph(const Device& device, const Model& model, const GraphRequest& request,
                               mf_precision precision, std::vector<NamedArray> inputs,
                               const TimingRequest& timing) {
  const Stopwatch creation;
  Runner runner = make_runner(device, model, request, precision, inputs);
  GraphMeasurement result{.inputs = std::move(inputs),
                          .ready_seconds = creation.seconds(),
                          .plan = runner.info(),
                          .flops = flops_of(runner)};
  std::vector<NamedArray> expected = allocate_outputs(runner);
  runner.run(views_of(result.inputs), views_of(expected));

  result.outputs = inverted(expected);
  trim_outputs(runner, expected);
  const DeviceTensors sources(device, result.inputs, runner.inputs());
  DeviceTensors targets(device, result.outputs);
  const TimedJob job{
      .run =
          [&](bool profile) {
            return runner.run(sources.views(), targets.views(), {.profile = profile ? 1 : 0}).device_seconds;
          },
      .before_last_run =
          [&] {
            targets.write(result.outputs);
            runner.reset();
          },
      .steps = [&] { return runner.steps(); }};
  result.timing = time_job(job, timing);
  targets.read(result.outputs);
  trim_outputs(runner, result.outputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (result.outputs[i].array.bytes != expected[i].array.bytes) {
      result.failure =
          text("the output ", in_quotes(expected[i].name), " differs between the first run and the last");
    }
  }
  const bool multiplies_halves = precision == MF_PRECISION_FP16 && device.info().has_fp16 != 0;
  add_profile(job, timing, device, multiplies_halves ? MF_PRECISION_FP16 : MF_PRECISION_FP32, result.timing);
  return result;
}

}  // namespace midframe::tool
