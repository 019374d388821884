#include "vulkan/open_device.h"

#include "base/error.h"
#include "gpu/program.h"
#include "vulkan/capabilities.h"
#include "vulkan/frame_runner.h"
#include "vulkan/runner.h"
#include "vulkan/trials.h"

namespace mf::vulkan {
namespace {

Adapter restricted(Adapter adapter, const DeviceOptions& options) {
  if (!options.use_matrices) {
    adapter.matrix_shapes.clear();
    adapter.lane_grids.clear();
  }
  adapter.abilities.has_dot_products &= options.use_dot_products;
  return adapter;
}

Services services_of(const std::shared_ptr<const Context>& context, const DeviceOptions& options) {
  return {context, std::make_shared<Pipelines>(context, options),
          std::make_shared<Transfers>(context, options)};
}

gpu::Abilities try_out(const Services& services, const Warn& warn) {
  gpu::Abilities abilities = services.context->adapter().abilities;
  abilities.matrices = probe_matrices(services, warn);
  if (abilities.matrices) probe_lane_grids(services, abilities, warn);
  return abilities;
}

// The trials need a queue, and their answers are the same on every device that is opened on this hardware.
gpu::Abilities try_out_aside(const std::shared_ptr<Instance>& instance, const Adapter& adapter,
                             const DeviceOptions& options) {
  if (adapter.matrix_shapes.empty()) return adapter.abilities;
  try {
    return try_out(services_of(std::make_shared<Context>(instance, adapter), options), options.warn);
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    options.warn(text(adapter.info.name,
                      " runs without its matrix units unless it is given a queue, because ", error.what()));
    return adapter.abilities;
  }
}

class VulkanDevice final : public Device {
 public:
  VulkanDevice(Services services, const gpu::Abilities& abilities, const DeviceOptions& options,
               std::shared_ptr<Frames> frames)
      : abilities_(abilities),
        services_(std::move(services)),
        warn_(options.warn),
        diagnostics_{list_capabilities(*services_.context, abilities, options),
                     services_.context->account().ledger()},
        frames_(std::move(frames)) {}

  [[nodiscard]] DeviceInfo info() const override {
    DeviceInfo info = services_.context->adapter().info;
    info.has_matrices = abilities_.matrices.has_value();
    return info;
  }

  [[nodiscard]] Target target(ElementType precision) const override {
    return gpu::make_target(abilities_, precision);
  }

  [[nodiscard]] uint64_t fixed_bytes(const Plan& plan) const override {
    return gpu::make_program(plan, abilities_).fixed_bytes();
  }

  std::unique_ptr<Runner> create_runner(std::shared_ptr<const Plan> plan) override try {
    Services own = services_;
    own.context = services_.context->for_one_owner();
    auto bound = std::make_shared<BoundPlan>(own, std::move(plan), abilities_);
    if (own.scratch && bound->plan().may_use_scratch && bound->scratch() == nullptr) {
      warn_(text("a plan needs ", bound->plan().working_bytes(),
                 " bytes of working memory, and has its own, because ", "the scratch buffer holds ",
                 own.scratch->reach.range.range));
    }
    return frames_ ? make_frame_runner(own, std::move(bound), *frames_) : make_runner(own, std::move(bound));
  } catch (const Error& error) {
    // Makes room for another try. The runners that share the workspace allocate it again when they run.
    if (error.fault() == Fault::kOutOfMemory && services_.workspace)
      WorkspacePool::User(services_.workspace, 0).take_turn()->blocks = {};
    throw;
  }

  std::shared_ptr<Buffer> create_buffer(size_t bytes) override {
    auto buffer =
        std::make_unique<DeviceBuffer>(services_.context->for_one_owner(), services_.transfers, bytes);
    return frames_ ? frames_->guard(std::move(buffer)) : std::move(buffer);
  }

  [[nodiscard]] std::shared_ptr<InputCopyPool> input_copies() const override { return input_copies_; }

  double measure_peak(ElementType precision) override {
    services_.context->require_queue();
    return vulkan::measure_peak(services_, abilities_, precision);
  }

  [[nodiscard]] const Diagnostics* diagnostics() const override { return &diagnostics_; }
  [[nodiscard]] Frames* frames() const override { return frames_.get(); }

 private:
  gpu::Abilities abilities_;
  Services services_;
  std::shared_ptr<InputCopyPool> input_copies_ = pool_if<InputCopyPool>(services_.workspace != nullptr);
  Warn warn_;
  Diagnostics diagnostics_;
  std::shared_ptr<Frames> frames_;
};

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

std::shared_ptr<Device> open_device(std::shared_ptr<Instance> instance, Adapter adapter,
                                    const DeviceOptions& options) {
  Services services = services_of(
      std::make_shared<Context>(std::move(instance), restricted(std::move(adapter), options)), options);
  services.workspace = pool_if<WorkspacePool>(options.shares_memory);
  return std::make_shared<VulkanDevice>(services, try_out(services, options.warn), options, nullptr);
}

std::shared_ptr<Device> adopt_device(const mf_vulkan_device_options& host, const DeviceOptions& options) {
  FrameLimits limits = frame_limits(host.max_cached_plans, host.max_recordings_in_flight);
  const auto instance =
      std::make_shared<Instance>(host.get_instance_proc_addr, host.instance, host.instance_info);
  const Adapter adapter = restricted(read_host_adapter(*instance, host), options);
  Services services = services_of(std::make_shared<Context>(instance, adapter, host), options);

  if (host.scratch != VK_NULL_HANDLE) {
    limits.scratch_bytes = host.scratch_bytes;
    services.scratch = std::make_shared<Scratch>();
    services.scratch->reach = {{host.scratch, host.scratch_offset, host.scratch_bytes},
                               services.context->address_of(host.scratch) + host.scratch_offset};
  }
  DeviceOptions aside = options;
  aside.use_cache &= host.pipeline_cache == VK_NULL_HANDLE;
  const gpu::Abilities abilities = services.context->has_queue() ? try_out(services, options.warn)
                                                                 : try_out_aside(instance, adapter, aside);
  return std::make_shared<VulkanDevice>(services, abilities, options, std::make_shared<Frames>(limits));
}

}  // namespace mf::vulkan
