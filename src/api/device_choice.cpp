#include "api/device_choice.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "cpu/cpu_device.h"
#include "vulkan/vulkan_device.h"

namespace mf {
namespace {

std::shared_ptr<Device> open_best(const DeviceOptions& options) {
  try {
    if (auto device = vulkan::create_best_real_device(options)) return device;
  } catch (const Error& error) {
    options.warn(text("using the CPU, because Vulkan failed: ", error.what()));
  }
  return cpu::create_device(options);
}

}  // namespace

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices = vulkan::describe_devices();
  if (const DeviceInfo cpu = cpu::describe_device(); !cpu.id.empty()) devices.insert(devices.begin(), cpu);
  return devices;
}

std::shared_ptr<Device> open_device(const std::string& id, const DeviceOptions& options) {
  if (id == "auto") return open_best(options);
  if (id == "cpu") return cpu::create_device(options);
  if (id == "vulkan") return vulkan::create_device(options, std::nullopt);
  constexpr std::string_view kPrefix = "vulkan:";
  if (id.starts_with(kPrefix)) {
    size_t number = 0;
    const char* end = id.data() + id.size();
    const auto parsed = std::from_chars(id.data() + kPrefix.size(), end, number);
    if (parsed.ec == std::errc() && parsed.ptr == end) return vulkan::create_device(options, number);
  }
  if (id.starts_with("webgpu")) fail(Fault::kUnsupported, "this release has no WebGPU back end");
  fail(Fault::kInvalidArgument, "the device '", id, "' is none of auto, cpu, vulkan and vulkan:N");
}

}  // namespace mf
