#include "webgpu/webgpu_device.h"

#include "base/error.h"
#include "gpu/peak.h"
#include "gpu/program.h"
#include "webgpu/buffer.h"
#include "webgpu/runner.h"

namespace mf::webgpu {
namespace {

class WebGpuDevice final : public Device {
 public:
  WebGpuDevice(const Adapter& adapter, const DeviceOptions& options)
      : context_(std::make_shared<Context>(adapter, options)),
        pipelines_(std::make_shared<Pipelines>(context_)) {}

  [[nodiscard]] DeviceInfo info() const override { return context_->info(); }
  [[nodiscard]] Target target(ElementType precision) const override {
    return gpu::make_target(context_->abilities(), precision);
  }
  [[nodiscard]] uint64_t fixed_bytes(const Plan& plan) const override {
    return gpu::make_program(plan, context_->abilities()).fixed_bytes();
  }
  std::unique_ptr<Runner> create_runner(std::shared_ptr<const Plan> plan) override {
    return make_runner(context_, pipelines_, std::move(plan));
  }
  std::shared_ptr<Buffer> create_buffer(size_t bytes) override {
    return std::make_shared<DeviceBuffer>(context_, bytes);
  }

  double measure_peak(ElementType precision) override {
    const gpu::PeakTrial trial(context_->abilities(), precision);
    const Pipeline& pipeline = pipelines_->get(trial.kernel());
    const DeviceBuffer output(context_, gpu::PeakTrial::kOutputBytes);
    const Owned<WGPUBuffer> uniform =
        context_->create_buffer(kParameterPitch, WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst);
    return trial.measure([&](const gpu::Parameters& parameters, uint32_t groups) {
      context_->submit("measure the peak", [&](WGPUCommandEncoder encoder) {
        api().wgpuQueueWriteBuffer(context_->queue(), uniform.get(), 0, &parameters, sizeof(parameters));
        const Owned<WGPUBindGroup> group =
            pipeline.bind(context_->device(), {Range{output.handle(), 0, output.size()}}, uniform.get());
        const Owned<WGPUComputePassEncoder> pass(api().wgpuCommandEncoderBeginComputePass(encoder, nullptr));
        pipeline.dispatch(pass.get(), group.get(), 0, {groups, 1, 1});
        api().wgpuComputePassEncoderEnd(pass.get());
      });
      api().wgpuDevicePoll(context_->device(), 1, nullptr);
    });
  }

 private:
  std::shared_ptr<Context> context_;
  std::shared_ptr<Pipelines> pipelines_;
};

}  // namespace

std::vector<DeviceInfo> describe_devices() {
  std::vector<DeviceInfo> devices;
  try {
    for (const Adapter& adapter : find_adapters()) devices.push_back(adapter.info);
  } catch (const Error&) {
    return {};  // Opening a WebGPU device by name reports the cause.
  }
  return devices;
}

std::shared_ptr<Device> create_device(const DeviceOptions& options, std::optional<size_t> number) {
  const std::vector<Adapter> adapters = find_adapters();
  if (adapters.empty()) fail(Fault::kUnsupported, "WebGPU finds no device");
  if (number >= adapters.size())
    fail(Fault::kUnsupported, "there is no device webgpu:", *number,
         "; the last is webgpu:", adapters.size() - 1);
  const auto best =
      std::ranges::min_element(adapters, {}, [](const Adapter& adapter) { return adapter.info.kind; });
  return std::make_shared<WebGpuDevice>(number ? adapters[*number] : *best, options);
}

}  // namespace mf::webgpu
