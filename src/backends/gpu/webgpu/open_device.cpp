#include "backends/gpu/webgpu/open_device.h"

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/webgpu/bind_sets.h"
#include "backends/gpu/webgpu/command_buffer.h"
#include "backends/gpu/webgpu/functions.h"
#include "base/arithmetic.h"
#include "base/thread_pool.h"

namespace mf::webgpu {
namespace {

std::vector<Capability> list_capabilities(const Context& context, bool is_adopted) {
  const auto unless = [](bool holds, const char* obstacle) { return std::string(holds ? "" : obstacle); };
  const std::string in_frames =
      unless(is_adopted, "the device is Midframe's own, and not one that was adopted");
  return {
      {"fp16", unless(context.info().has_fp16, "the device lacks the feature shader-f16")},
      {"matrices", "wgpu-native 27 has none"},
      {"int8 matrices", "wgpu-native 27 has none"},
      {"int8 dot products",
       unless(context.caps().has_dot_products, "its WGSL lacks packed_4x8_integer_dot_product")},
      {"timestamps", unless(context.clock().period != 0, "the device lacks the feature timestamp-query")},
      {"blocking calls", unless(context.wgpu().can_block, "the device was adopted without their functions")},
      {"recording", in_frames},
      {"images", in_frames},
      {"labels", "on WebGPU only the whole pass has a name"}};
}

class Memory final : public gpu::Memory {
 public:
  Memory(Context& context, ResourceGroup& resources, uint64_t bytes)
      : buffer_(context.create_buffer(
            resources, bytes, WGPUBufferUsage_Storage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst)) {
    describe({reinterpret_cast<uintptr_t>(buffer_.get()), 0, bytes}, nullptr);
  }

 private:
  Owned<WGPUBuffer> buffer_;
};

class WebGpuHal final : public gpu::Hal {
 public:
  // `recordings` is how many may be in flight, on a device of the host's.
  WebGpuHal(std::unique_ptr<Context> context, size_t recordings, const DeviceOptions& options,
            bool allows_threads)
      : context_(std::move(context)),
        is_adopted_(recordings != 0),
        pipelines_(*context_, options, allows_threads) {
    // 4 MB of parameters. Only a huge image in the smallest tiles has more.
    constexpr size_t kMostInRecording = 16384;
    // With more, the parameters would exceed the default limit on a buffer.
    constexpr size_t kMostInFlight = 1 << 20;
    traits_ = {.info = context_->info(),
               .caps = context_->caps(),
               .why_no_queue = context_->wgpu().can_block
                                   ? nullptr
                                   : "the device was adopted without the functions that blocking calls need",
               .copy_alignment = sizeof(uint32_t),
               .max_dispatches = std::min(kMostInRecording, kMostInFlight / (recordings + 1))};
  }

  [[nodiscard]] Context& context() const { return *context_; }
  [[nodiscard]] const gpu::Traits& traits() const override { return traits_; }
  [[nodiscard]] const std::shared_ptr<ResourceTracker>& tracker() const override {
    return context_->tracker();
  }
  [[nodiscard]] std::vector<Capability> capabilities(const gpu::DeviceCaps& /*in_use*/) const override {
    return list_capabilities(*context_, is_adopted_);
  }
  void check_alive(const char* what) const override { context_->check_alive(what); }
  void checked(const char* what, const std::function<void()>& work) override {
    context_->checked(what, work);
  }

  std::unique_ptr<gpu::Memory> allocate(ResourceGroup& resources, uint64_t bytes,
                                        gpu::Location /*location*/) override {
    return std::make_unique<Memory>(*context_, resources,
                                    round_up(std::max<uint64_t>(bytes, 1), gpu::kWidestElement));
  }

  [[nodiscard]] gpu::BufferView borrow(gpu::BufferView range, const std::string& name,
                                       bool /*needs_address*/) const override {
    const Functions& wgpu = context_->wgpu();
    if ((wgpu.wgpuBufferGetUsage(buffer_of(range)) & WGPUBufferUsage_Storage) == 0)
      fail(Fault::kInvalidArgument, "the buffer of '", name, "' lacks the usage Storage");
    if (const uint64_t size = wgpu.wgpuBufferGetSize(buffer_of(range));
        range.offset > size || range.bytes > size - range.offset) {
      fail(Fault::kInvalidArgument, "'", name, "' takes ", range.bytes, " bytes at offset ", range.offset,
           ", but its buffer has ", size);
    }
    return range;
  }

  // This may be another thread than the host's, where a submission could break its resizing of a surface.
  bool write_through_queue(const gpu::BufferView& target, std::span<const std::byte> words) override {
    if (is_adopted_) context_->write(target, words);
    return is_adopted_;
  }

  std::vector<const gpu::Pipeline*> compile(std::span<const gpu::Kernel> kernels) override {
    return pipelines_.get(kernels);
  }
  std::unique_ptr<gpu::BindSets> create_bind_sets(ResourceGroup& resources,
                                                  const gpu::BindSetCounts& counts) override {
    return std::make_unique<BindSets>(*context_, resources, pipelines_.textures(), counts);
  }
  std::unique_ptr<gpu::Readback> create_readback(ResourceGroup& resources, uint64_t bytes,
                                                 size_t laps) override {
    return std::make_unique<Readback>(*context_, resources, bytes, laps);
  }
  std::unique_ptr<gpu::CommandBuffer> create_command_buffer(ResourceGroup& resources, uint64_t bytes,
                                                            size_t laps) override {
    return kHasThreads ? std::make_unique<CommandBuffer>(*context_, resources, bytes, laps) : nullptr;
  }

 private:
  std::unique_ptr<Context> context_;
  bool is_adopted_;
  gpu::Traits traits_;
  Pipelines pipelines_;
};

}  // namespace

std::shared_ptr<Device> open_device(std::unique_ptr<Context> context, const DeviceOptions& options) {
  const auto hal = std::make_shared<WebGpuHal>(std::move(context), 0, options, true);
  return gpu::make_device(hal, hal->traits().caps, options);
}

std::shared_ptr<Device> adopt_device(const mf_webgpu_device_options& host, const DeviceOptions& options) {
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
  const auto hal = std::make_shared<WebGpuHal>(
      std::make_unique<Context>(wgpu, host.device, info, has_dot_products, listener), limits.recordings,
      options, limits.builds_in_background);
  return gpu::make_device(hal, hal->traits().caps, options, gpu::Adoption{limits});
}

Context& context_of(const Device& device) { return static_cast<WebGpuHal&>(gpu::hal_of(device)).context(); }

}  // namespace mf::webgpu
