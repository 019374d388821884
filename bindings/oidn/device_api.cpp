// The exported functions for physical devices and devices.
#include <algorithm>
#include <cstdio>
#include <cstring>

#include "oidn/boundary.h"
#include "oidn/environment.h"
#include "oidn/physical_devices.h"

using namespace midframe::oidn;

namespace {

[[noreturn]] void fail_for_property(int number, const char* name) {
  physical_device(number);
  fail(Fault::kInvalidArgument, "the physical device has no property '", required_name(name),
       "' of this type");
}

bool has_identifiers(const PhysicalDevice& device) { return type_of(device.id) == DeviceType::kCuda; }

int integer_property(int number, const char* name) {
  constexpr std::array<std::string_view, 4> kPciParts{"pciDomain", "pciBus", "pciDevice", "pciFunction"};
  const PhysicalDevice& device = physical_device(number);
  const std::string_view property = required_name(name);
  if (property == "type") return static_cast<int>(type_of(device.id));
  if (property == "uuidSupported" || property == "pciAddressSupported")
    return has_identifiers(device) ? 1 : 0;
  if (property == "luidSupported") return 0;
  const size_t part = std::ranges::find(kPciParts, property) - kPciParts.begin();
  if (part == kPciParts.size() || !has_identifiers(device)) fail_for_property(number, name);
  return device.pci_address.at(part);
}

Device* new_device(DeviceType type) {
  return guarded(nullptr, [&] { return new Device(device_id_for(type)); });
}

template <class Matches>
Device* new_device_with(const char* identifier, const Matches& matches) {
  return guarded(nullptr, [&] {
    for (const PhysicalDevice& device : physical_devices()) {
      if (has_identifiers(device) && matches(device)) return new Device(device.id);
    }
    fail(Fault::kInvalidArgument, "no physical device has this ", identifier);
  });
}

// The answer leaves no error behind, so only a verbose host learns the reason.
bool has_cuda_device(int number) {
  try {
    return !cuda_id(number).empty();
  } catch (const std::runtime_error& reason) {
    if (number_in_environment("OIDN_VERBOSE") > 0) std::fprintf(stderr, "Warning: %s\n", reason.what());
    return false;
  }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

MF_OIDN_API int oidnGetNumPhysicalDevices() {
  return guarded(nullptr, [] { return static_cast<int>(physical_devices().size()); });
}

MF_OIDN_API int oidnGetPhysicalDeviceInt(int number, const char* name) {
  return guarded(nullptr, [&] { return integer_property(number, name); });
}

MF_OIDN_API bool oidnGetPhysicalDeviceBool(int number, const char* name) {
  return guarded(nullptr, [&] { return integer_property(number, name) != 0; });
}

MF_OIDN_API const char* oidnGetPhysicalDeviceString(int number, const char* name) {
  return guarded(nullptr, [&] {
    if (required_name(name) != "name") fail_for_property(number, name);
    return physical_device(number).name.c_str();
  });
}

MF_OIDN_API const void* oidnGetPhysicalDeviceData(int number, const char* name, size_t* bytes) {
  return guarded(nullptr, [&]() -> const void* {
    const PhysicalDevice& device = physical_device(number);
    if (required_name(name) != "uuid" || !has_identifiers(device)) fail_for_property(number, name);
    if (bytes != nullptr) *bytes = device.uuid.size();
    return device.uuid.data();
  });
}

MF_OIDN_API bool oidnIsCPUDeviceSupported() { return offers_cpu(); }
MF_OIDN_API bool oidnIsCUDADeviceSupported(int number) {
  return guarded(nullptr, [&] { return has_cuda_device(number); });
}
MF_OIDN_API bool oidnIsHIPDeviceSupported(int /*number*/) { return false; }
MF_OIDN_API bool oidnIsMetalDeviceSupported(void* /*device*/) { return false; }
MF_OIDN_API bool oidnIsSYCLDeviceSupported(const void* /*device*/) { return false; }

MF_OIDN_API Device* oidnNewDevice(DeviceType type) { return new_device(type); }

MF_OIDN_API Device* oidnNewDeviceByID(int number) {
  return guarded(nullptr, [&] { return new Device(physical_device(number).id); });
}

MF_OIDN_API Device* oidnNewDeviceByUUID(const void* uuid) {
  return new_device_with("UUID", [&](const PhysicalDevice& device) {
    return uuid != nullptr && std::memcmp(uuid, device.uuid.data(), device.uuid.size()) == 0;
  });
}

MF_OIDN_API Device* oidnNewDeviceByLUID(const void* /*luid*/) {
  return new_device_with("LUID", [](const PhysicalDevice&) { return false; });
}

MF_OIDN_API Device* oidnNewDeviceByPCIAddress(int domain, int bus, int slot, int function) {
  return new_device_with("PCI address", [&](const PhysicalDevice& device) {
    return device.pci_address == std::array{domain, bus, slot, function};
  });
}

MF_OIDN_API Device* oidnNewCUDADevice(const int* numbers, const mf_cuda_stream* streams, int count) {
  return guarded(nullptr, [&] {
    require_cuda();
    if (count != 1) fail(Fault::kInvalidArgument, "a device takes one CUDA device and stream, not ", count);
    mf_cuda_stream stream = required(streams, "the array of streams");
    return new Device(cuda_id(required(numbers, "the array of CUDA devices")), stream);
  });
}

MF_OIDN_API Device* oidnNewHIPDevice(const int* /*numbers*/, const void* /*streams*/, int /*count*/) {
  return new_device(DeviceType::kHip);
}

MF_OIDN_API Device* oidnNewMetalDevice(const void* /*queues*/, int /*count*/) {
  return new_device(DeviceType::kMetal);
}

MF_OIDN_API Device* oidnNewSYCLDevice(const void* /*queues*/, int /*count*/) {
  return new_device(DeviceType::kSycl);
}

MF_OIDN_API void oidnRetainDevice(Device* device) { retain(device); }
MF_OIDN_API void oidnReleaseDevice(Device* device) { release(device); }

MF_OIDN_API void oidnSetDeviceInt(Device* device, const char* name, int value) {
  with(device, [&](Device& on) { on.set(required_name(name), value); });
}

MF_OIDN_API void oidnSetDeviceBool(Device* device, const char* name, bool value) {
  oidnSetDeviceInt(device, name, value ? 1 : 0);
}

MF_OIDN_API int oidnGetDeviceInt(Device* device, const char* name) {
  return with(device, [&](const Device& on) { return on.get(required_name(name)); });
}

MF_OIDN_API bool oidnGetDeviceBool(Device* device, const char* name) {
  return oidnGetDeviceInt(device, name) != 0;
}

MF_OIDN_API void oidnSetDeviceErrorFunction(Device* device, ErrorFunction function, void* user) {
  with(device, [&](Device& on) { on.errors().set_listener({function, user}); });
}

MF_OIDN_API Fault oidnGetDeviceError(Device* device, const char** message) {
  if (device != nullptr) guarded(device, [&] { device->check_cuda_jobs(); });
  return (device != nullptr ? device->errors() : general_errors()).take(message);
}

MF_OIDN_API void oidnCommitDevice(Device* device) {
  with(device, [](Device& on) { on.commit(); });
}

MF_OIDN_API void oidnSyncDevice(Device* device) {
  with(device, [](Device& on) {
    on.check_ready();
    on.finish();
  });
}

// NOLINTEND(readability-identifier-naming)
