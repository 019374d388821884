#include "backends/gpu/vulkan/vulkan_device.h"

#include <algorithm>

#include "backends/gpu/vulkan/open_device.h"
#include "base/error.h"

namespace mf::vulkan {
namespace {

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
  return open_device(instance, adapters[number.value_or(0)], options);
}

std::shared_ptr<Device> create_best_real_device(const DeviceOptions& options, std::optional<size_t> number) {
  const auto instance = Instance::create(options.warn);
  if (!instance) return nullptr;
  std::vector<Adapter> adapters = find_adapters(*instance);
  if (number >= adapters.size()) fail(Fault::kUnsupported, "there is no device vulkan:", *number);
  if (number) adapters = {adapters[*number]};
  sort_best_first(adapters);
  std::erase_if(adapters,
                [](const Adapter& adapter) { return adapter.info.kind == DeviceKind::kSoftwareGpu; });
  if (adapters.empty()) instance->require_sound_drivers();
  for (Adapter& adapter : adapters) {
    adapter.may_fall_back = true;
    try {
      return open_device(instance, adapter, options);
    } catch (const Error& error) {
      if (&adapter == &adapters.back()) throw;
      options.warn(text("passing over ", adapter.info.id, ": ", error.what()));
    }
  }
  return nullptr;
}

}  // namespace mf::vulkan
