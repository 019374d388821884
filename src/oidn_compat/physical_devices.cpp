#include "oidn_compat/physical_devices.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <midframe/midframe.hpp>
#include <string_view>
#include <tuple>

#include "oidn_compat/failure.h"

namespace midframe::oidn {
namespace {

std::string_view in_environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// When set, the only device: it also serves hosts that ask for the CPU.
std::string forced_id() { return std::string(in_environment("MIDFRAME_OIDN_DEVICE")); }

bool is_on_offer(const mf_device_info& device, const std::string& forced) {
  // It is the same hardware as Vulkan's, and slower.
  if (std::string_view(device.id).starts_with("webgpu")) return false;
  if (forced.empty() || forced == "auto")
    return device.kind == MF_DEVICE_CPU ? offers_cpu() : device.kind != MF_DEVICE_SOFTWARE_GPU;
  return device.id == forced || std::string_view(device.id).starts_with(forced + ":");
}

std::vector<PhysicalDevice> find_physical_devices() {
  const std::string forced = forced_id();
  std::vector<mf_device_info> found = list_devices();
  std::ranges::stable_sort(found, {}, [](const mf_device_info& device) {
    return std::tuple(device.kind == MF_DEVICE_CPU, device.kind, -device.has_matrices, ~device.memory_bytes);
  });
  std::vector<PhysicalDevice> devices;
  for (const mf_device_info& device : found) {
    if (!is_on_offer(device, forced)) continue;
    devices.push_back(
        {device.id, device.name + std::string(device.kind == MF_DEVICE_CPU ? "" : " (Vulkan)")});
    if (!forced.empty()) break;
  }
  return devices;
}

std::string default_id() {
  const std::string_view wish = in_environment("OIDN_DEFAULT_DEVICE");
  const bool wishes_cpu = std::ranges::equal(wish, std::string_view("cpu"),
                                             [](char given, char lower) { return (given | 0x20) == lower; });
  if (wishes_cpu && offers_cpu()) return "cpu";
  const int number = number_in_environment("OIDN_DEFAULT_DEVICE").value_or(-1);
  if (number >= 0 && number < std::ssize(physical_devices())) return physical_device(number).id;
  // Unlike a number, this passes over a GPU that fails to start.
  if (offers_cpu()) return "auto";
  if (physical_devices().empty())
    fail(Fault::kUnsupportedHardware, "there is no GPU, and OIDN_DEVICE_CPU is 0");
  return physical_device(0).id;
}

}  // namespace

const std::vector<PhysicalDevice>& physical_devices() {
  static const std::vector<PhysicalDevice> devices = find_physical_devices();
  return devices;
}

const PhysicalDevice& physical_device(int number) {
  if (number < 0 || number >= std::ssize(physical_devices()))
    fail(Fault::kInvalidArgument, "there is no physical device number ", number);
  return physical_devices()[number];
}

bool offers_cpu() { return number_in_environment("OIDN_DEVICE_CPU") != 0; }

std::string device_id_for(DeviceType type) {
  if (type != DeviceType::kDefault && type != DeviceType::kCpu)
    fail(Fault::kUnsupportedHardware, "Midframe has no CUDA, HIP, SYCL or Metal device; use the default one");
  if (std::string forced = forced_id(); !forced.empty()) return forced;
  if (type == DeviceType::kDefault) return default_id();
  if (!offers_cpu()) fail(Fault::kUnsupportedHardware, "the CPU is hidden, because OIDN_DEVICE_CPU is 0");
  return "cpu";
}

std::optional<int> number_in_environment(const char* name) {
  const std::string_view value = in_environment(name);
  int number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  return error == std::errc() && end == value.data() + value.size() ? std::optional(number) : std::nullopt;
}

}  // namespace midframe::oidn
