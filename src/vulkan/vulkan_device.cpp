#include "vulkan/vulkan_device.h"

#include <algorithm>

#include "base/error.h"
#include "gpu/program.h"
#include "vulkan/runner.h"
#include "vulkan/trials.h"

namespace mf::vulkan {
namespace {

class VulkanDevice final : public Device {
 public:
  VulkanDevice(std::shared_ptr<Instance> instance, Adapter adapter, const DeviceOptions& options)
      : abilities_(adapter.abilities) {
    if (!options.use_matrices) {
      adapter.matrix_shapes.clear();
      adapter.lane_grids.clear();
    }
    abilities_.has_dot_products &= options.use_dot_products;
    services_.context = std::make_shared<Context>(std::move(instance), std::move(adapter));
    services_.pipelines = std::make_shared<Pipelines>(services_.context, options);
    services_.transfers = std::make_shared<Transfers>(services_.context);
    abilities_.matrices = probe_matrices(services_, options.warn);
    if (abilities_.matrices) probe_lane_grids(services_, abilities_);
  }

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

  std::unique_ptr<Runner> create_runner(std::shared_ptr<const Plan> plan) override {
    return make_runner(services_, std::move(plan), abilities_);
  }

  std::shared_ptr<Buffer> create_buffer(size_t bytes) override {
    return std::make_shared<DeviceBuffer>(services_.context, services_.transfers, bytes);
  }

  double measure_peak(ElementType precision) override {
    return vulkan::measure_peak(services_, abilities_, precision);
  }

 private:
  gpu::Abilities abilities_;
  Services services_;
};

// Discrete before integrated before software; then matrix units; then memory.
void sort_best_first(std::vector<Adapter>& adapters) {
  std::ranges::stable_sort(adapters, {}, [](const Adapter& adapter) {
    return std::tuple(adapter.info.kind, !adapter.info.has_matrices, ~adapter.info.memory_bytes);
  });
}

}  // namespace

std::vector<DeviceInfo> describe_devices() {
  std::vector<DeviceInfo> devices;
  try {
    if (const auto instance = Instance::create([](const std::string&) {})) {
      for (const Adapter& adapter : find_adapters(*instance)) devices.push_back(adapter.info);
    }
  } catch (const Error&) {
    return {};  // Opening a Vulkan device by name reports the cause.
  }
  return devices;
}

std::shared_ptr<Device> create_device(const DeviceOptions& options, std::optional<size_t> number) {
  const auto instance = Instance::create(options.warn);
  if (!instance)
    fail(Fault::kUnsupported, "Vulkan is not available: no ", find_loader() == nullptr ? "loader" : "driver",
         " was found");
  std::vector<Adapter> adapters = find_adapters(*instance);
  if (adapters.empty()) fail(Fault::kUnsupported, "there is no device with Vulkan 1.2 or later");
  if (!number) sort_best_first(adapters);
  if (number >= adapters.size()) {
    fail(Fault::kUnsupported, "there is no device vulkan:", *number,
         "; the last is vulkan:", adapters.size() - 1);
  }
  return std::make_shared<VulkanDevice>(instance, adapters[number.value_or(0)], options);
}

std::shared_ptr<Device> create_best_real_device(const DeviceOptions& options) {
  const auto instance = Instance::create(options.warn);
  if (!instance) return nullptr;
  std::vector<Adapter> adapters = find_adapters(*instance);
  sort_best_first(adapters);
  std::erase_if(adapters,
                [](const Adapter& adapter) { return adapter.info.kind == DeviceKind::kSoftwareGpu; });
  for (const Adapter& adapter : adapters) {
    try {
      return std::make_shared<VulkanDevice>(instance, adapter, options);
    } catch (const Error& error) {
      if (&adapter == &adapters.back()) throw;
      options.warn(text("passing over ", adapter.info.id, ": ", error.what()));
    }
  }
  return nullptr;
}

}  // namespace mf::vulkan
