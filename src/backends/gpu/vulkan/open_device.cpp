#include "backends/gpu/vulkan/open_device.h"

#include "backends/gpu/gpu_device.h"
#include "backends/gpu/probes.h"
#include "backends/gpu/vulkan/bind_sets.h"
#include "backends/gpu/vulkan/capabilities.h"
#include "backends/gpu/vulkan/command_buffer.h"
#include "backends/gpu/vulkan/quirks.h"
#include "base/error.h"

namespace mf::vulkan {
namespace {

Adapter restricted(Adapter adapter, const DeviceOptions& options) {
  if (!options.use_matrices) adapter.standard_shapes.clear();
  if (!options.use_matrices || !options.use_lane_layouts) {
    adapter.matrix_shapes.clear();
    adapter.lane_grids.clear();
  }
  adapter.caps.has_dot_products &= options.use_dot_products;
  adapter.caps.prefers_half_sums |= options.forces_half_sums;
  return adapter;
}

gpu::Traits traits_of(const Context& context) {
  const Adapter& adapter = context.adapter();
  return {.info = adapter.info,
          .caps = adapter.caps,
          .matrix_shapes = adapter.matrix_shapes,
          .lane_grids = adapter.lane_grids,
          .standard_shapes = adapter.standard_shapes,
          .matrix_lanes = adapter.matrix_subgroup_size,
          .why_no_queue = context.has_queue()
                              ? nullptr
                              : "the device was adopted without a queue, so its work can only be recorded",
          .may_fall_back = adapter.may_fall_back,
          .binds_textures = has_all(adapter.offered & adapter.allowed, kImageWriteFeature),
          .has_texture_variants = true,
          .resubmits = true};
}

class VulkanHal final : public gpu::Hal {
 public:
  // The last arguments are a Context's.
  template <class... Arguments>
  explicit VulkanHal(const DeviceOptions& options, const Arguments&... arguments)
      : context_(arguments...),
        traits_(traits_of(context_)),
        may_use_matrices_(options.use_matrices),
        pipelines_(context_, resources_, options) {}

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const gpu::Traits& traits() const override { return traits_; }
  [[nodiscard]] const std::shared_ptr<ResourceTracker>& tracker() const override {
    return resources_.tracker();
  }
  [[nodiscard]] std::vector<Capability> capabilities(const gpu::DeviceCaps& in_use) const override {
    return list_capabilities(context_, in_use, may_use_matrices_);
  }

  std::unique_ptr<gpu::Memory> allocate(ResourceGroup& resources, uint64_t bytes,
                                        gpu::Location location) override {
    return std::make_unique<Memory>(context_, resources, bytes, location);
  }

  // Vulkan cannot be asked a buffer's size, but the memory that it needs is never less.
  [[nodiscard]] gpu::BufferView borrow(gpu::BufferView range, const std::string& name,
                                       bool needs_address) const override {
    VkMemoryRequirements requirements{};
    context_.vk().vkGetBufferMemoryRequirements(context_.device(), buffer_of(range), &requirements);
    if (range.offset > requirements.size || range.bytes > requirements.size - range.offset) {
      fail(Fault::kInvalidArgument, "'", name, "' takes ", range.bytes, " bytes at offset ", range.offset,
           ", but its buffer has at most ", requirements.size);
    }
    if (needs_address) range.address = context_.address_of(buffer_of(range)) + range.offset;
    return range;
  }

  std::vector<const gpu::Pipeline*> compile(std::span<const gpu::Kernel> kernels) override {
    return pipelines_.get(kernels);
  }
  std::unique_ptr<gpu::BindSets> create_bind_sets(ResourceGroup& resources,
                                                  const gpu::BindSetCounts& counts) override {
    return std::make_unique<BindSets>(context_, resources, pipelines_, counts);
  }
  std::unique_ptr<gpu::Readback> create_readback(ResourceGroup& resources, uint64_t bytes,
                                                 size_t laps) override {
    return std::make_unique<Readback>(context_, resources, bytes, laps);
  }
  std::unique_ptr<gpu::CommandBuffer> create_command_buffer(ResourceGroup& resources, uint64_t bytes,
                                                            size_t laps) override {
    return std::make_unique<CommandBuffer>(context_, resources, bytes, laps);
  }

 private:
  Context context_;
  gpu::Traits traits_;
  bool may_use_matrices_;
  ResourceGroup resources_{std::make_shared<ResourceTracker>(), true};
  Pipelines pipelines_;
};

// The probes need a queue, and their answers are the same on every device that is opened on this hardware.
gpu::DeviceCaps probe_aside(const std::shared_ptr<Instance>& instance, const Adapter& adapter,
                            const DeviceOptions& options) {
  if (adapter.standard_shapes.empty()) return adapter.caps;
  try {
    VulkanHal aside(options, instance, adapter);
    return gpu::probe_matrices(aside, options.warn);
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    options.warn(text(adapter.info.name,
                      " runs without its matrix units unless it is given a queue, because ", error.what()));
    return adapter.caps;
  }
}

Adapter read_host_adapter(const Instance& instance, const mf_vulkan_device_options& host) {
  VkPhysicalDeviceProperties properties{};
  instance.vk().vkGetPhysicalDeviceProperties(host.physical_device, &properties);
  if (properties.apiVersion < VK_API_VERSION_1_2)
    fail(Fault::kUnsupported, properties.deviceName, " does not have Vulkan 1.2");
  const Features enabled =
      enabled_features(*host.device_info, std::min(instance.version(), properties.apiVersion));
  std::optional<Adapter> adapter = read_adapter(instance, host.physical_device, enabled, host.queue_family);
  if (!adapter)
    fail(Fault::kInvalidArgument, "the queue family ", host.queue_family, " does not support compute");
  adapter->info.id = "vulkan:host";
  return std::move(*adapter);
}

}  // namespace

std::shared_ptr<gpu::Hal> open_hal(const std::shared_ptr<Instance>& instance, const Adapter& adapter,
                                   const DeviceOptions& options) {
  if (must_stay_loaded(adapter)) {
    [[maybe_unused]] static const auto* const kept = new std::shared_ptr<Instance>(instance);
  }
  return std::make_shared<VulkanHal>(options, instance, restricted(adapter, options));
}

std::shared_ptr<Device> open_device(const std::shared_ptr<Instance>& instance, const Adapter& adapter,
                                    const DeviceOptions& options) {
  const std::shared_ptr<gpu::Hal> hal = open_hal(instance, adapter, options);
  return gpu::make_device(hal, gpu::probe_matrices(*hal, options.warn), options);
}

std::shared_ptr<Device> adopt_device(const mf_vulkan_device_options& host, DeviceOptions options) {
  // Plans are built on a thread of Midframe's, from which an engine's job system may not be called.
  options.parallel_for = nullptr;
  gpu::Adoption adoption{frame_limits(host.max_cached_plans, host.max_recordings_in_flight)};
  const auto instance =
      std::make_shared<Instance>(host.get_instance_proc_addr, host.instance, host.instance_info);
  const Adapter adapter = restricted(read_host_adapter(*instance, host), options);
  const auto hal = std::make_shared<VulkanHal>(options, instance, adapter, host);
  if (host.scratch != VK_NULL_HANDLE) {
    adoption.limits.scratch_bytes = host.scratch_bytes;
    adoption.scratch = {reinterpret_cast<uintptr_t>(host.scratch), host.scratch_offset, host.scratch_bytes,
                        hal->context().address_of(host.scratch) + host.scratch_offset};
  }
  options.use_cache &= host.pipeline_cache == VK_NULL_HANDLE;
  const gpu::DeviceCaps caps = hal->context().has_queue() ? gpu::probe_matrices(*hal, options.warn)
                                                          : probe_aside(instance, adapter, options);
  return gpu::make_device(hal, caps, options, adoption);
}

const Context& context_of(const Device& device) {
  return static_cast<VulkanHal&>(gpu::hal_of(device)).context();
}

}  // namespace mf::vulkan
