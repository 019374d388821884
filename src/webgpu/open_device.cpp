#include "webgpu/open_device.h"

#include "gpu/peak.h"
#include "webgpu/buffer.h"
#include "webgpu/frame_runner.h"
#include "webgpu/release.h"
#include "webgpu/runner.h"

namespace mf::webgpu {
namespace {

std::vector<Capability> list_capabilities(const Context& context, bool is_adopted) {
  const auto unless = [](bool holds, const char* obstacle) { return std::string(holds ? "" : obstacle); };
  const std::string in_frames =
      unless(is_adopted, "the device is Midframe's own, and not one that was adopted");
  return {
      {"fp16", unless(context.info().has_fp16, "the device lacks the feature shader-f16")},
      {"matrices", "WebGPU has none"},
      {"int8 matrices", "WebGPU has none"},
      {"int8 dot products",
       unless(context.abilities().has_dot_products, "its WGSL lacks packed_4x8_integer_dot_product")},
      {"timestamps", unless(context.timestamp_period() != 0, "the device lacks the feature timestamp-query")},
      {"blocking calls", unless(context.wgpu().can_block, "the device was adopted without their functions")},
      {"recording", in_frames},
      {"images", in_frames},
      {"labels", "on WebGPU only the whole pass has a name"}};
}

class WebGpuDevice final : public Device {
 public:
  WebGpuDevice(const std::shared_ptr<Context>& context, std::shared_ptr<Frames> frames)
      : services_{context, std::make_shared<Pipelines>(context)},
        diagnostics_{list_capabilities(*context, frames != nullptr), context->ledger()},
        frames_(std::move(frames)) {}

  [[nodiscard]] Context& context() const { return *services_.context; }

  [[nodiscard]] DeviceInfo info() const override { return context().info(); }
  [[nodiscard]] Target target(ElementType precision) const override {
    return gpu::make_target(context().abilities(), precision);
  }
  [[nodiscard]] uint64_t fixed_bytes(const Plan& plan) const override {
    return gpu::make_program(plan, context().abilities()).fixed_bytes();
  }
  std::unique_ptr<Runner> create_runner(std::shared_ptr<const Plan> plan) override {
    if (frames_) return make_frame_runner(services_, std::move(plan), *frames_);
    return make_runner(std::make_shared<BoundPlan>(services_, std::move(plan), 1));
  }
  std::shared_ptr<Buffer> create_buffer(size_t bytes) override {
    auto buffer = std::make_unique<DeviceBuffer>(services_.context, bytes);
    return frames_ ? frames_->guard(std::move(buffer)) : std::move(buffer);
  }

  double measure_peak(ElementType precision) override {
    context().require_blocking();
    const gpu::PeakTrial trial(context().abilities(), precision);
    const Pipeline& pipeline = services_.pipelines->get(trial.kernel());
    const DeviceBuffer output(services_.context, gpu::PeakTrial::kOutputBytes);
    Account account(context().ledger(), false);
    Dispatches dispatches(services_, account, 1, 1);
    return trial.measure([&](const gpu::Parameters& parameters, uint32_t groups) {
      context().submit("measure the peak", [&](WGPUCommandEncoder encoder) {
        const BoundKernel kernel = dispatches.bind(pipeline, {Reach{output.handle(), 0, output.size()}});
        dispatches.clear();
        dispatches.add(kernel, parameters, {groups, 1, 1});
        dispatches.encode(encoder, 0, nullptr);
      });
      context().poll(true);
    });
  }

  [[nodiscard]] const Diagnostics* diagnostics() const override { return &diagnostics_; }
  [[nodiscard]] Frames* frames() const override { return frames_.get(); }

 private:
  Services services_;
  Diagnostics diagnostics_;
  std::shared_ptr<Frames> frames_;
};

}  // namespace

std::shared_ptr<Device> make_device(const std::shared_ptr<Context>& context, std::shared_ptr<Frames> frames) {
  return std::make_shared<WebGpuDevice>(context, std::move(frames));
}

std::shared_ptr<Device> adopt_device(const mf_webgpu_device_options& host) {
  const std::string subject = "the host's WebGPU";
  if (const auto get_version = reinterpret_cast<decltype(&::wgpuGetVersion)>(host.lookup("wgpuGetVersion")))
    check_version(subject, get_version());
  const Functions wgpu(host.lookup);
  if (has_later_limits(wgpu, host.device)) refuse_later_release(subject);
  DeviceInfo info =
      host.adapter != nullptr
          ? describe_adapter(wgpu, host.adapter)
          : DeviceInfo{.name = "the host's device", .driver = "WebGPU", .kind = DeviceKind::kIntegratedGpu};
  info.id = "webgpu:host";
  FrameLimits limits = frame_limits(host.max_cached_plans, host.max_recordings_in_flight);
  limits.builds_in_background = host.lock_scopes != nullptr;
  const bool has_dot_products = (host.flags & MF_WEBGPU_NO_DOT_PRODUCTS) == 0;
  const auto listener = std::make_shared<Listener>(nullptr, host.lock_scopes, host.lock_scopes_user);
  return make_device(std::make_shared<Context>(wgpu, host.device, info, has_dot_products, listener),
                     std::make_shared<Frames>(limits));
}

Context& context_of(const Device& device) { return static_cast<const WebGpuDevice&>(device).context(); }

}  // namespace mf::webgpu
