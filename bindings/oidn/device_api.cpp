// The exported functions for physical devices, devices and semaphores.
#include "oidn/boundary.h"
#include "oidn/physical_devices.h"

using namespace midframe::oidn;

namespace {

[[noreturn]] void fail_for_property(int number, const char* name) {
  physical_device(number);
  fail(Fault::kInvalidArgument, "the physical device has no property '", required_name(name),
       "' of this type");
}

// A host looks a GPU up by these identifiers in order to share memory with it, which Midframe cannot offer
// here. With no match the host takes its path for host memory.
int integer_property(int number, const char* name) {
  physical_device(number);
  const std::string_view property = required_name(name);
  if (property == "type") return static_cast<int>(DeviceType::kCpu);
  if (property == "uuidSupported" || property == "luidSupported" || property == "pciAddressSupported")
    return 0;
  fail_for_property(number, name);
}

Device* new_device(DeviceType type) {
  return guarded(nullptr, [&] { return new Device(device_id_for(type)); });
}

Device* no_device_with(const char* identifier) {
  guarded(nullptr, [&] { fail(Fault::kInvalidArgument, "no physical device has this ", identifier); });
  return nullptr;
}

void* no_semaphore(Device* device) {
  with(device, [](const Device& on) {
    on.check_ready();
    fail(Fault::kInvalidArgument, "the device imports no type of semaphore");
  });
  return nullptr;
}

void use_semaphores(Device* device) {
  with(device, [](const Device&) { fail(Fault::kInvalidOperation, "the device has no semaphores"); });
}

void refuse_semaphore_handle() {
  guarded(nullptr, [] { fail(Fault::kInvalidArgument, "the handle is no semaphore"); });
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

MF_OIDN_API const void* oidnGetPhysicalDeviceData(int number, const char* name, size_t* /*bytes*/) {
  guarded(nullptr, [&] { fail_for_property(number, name); });
  return nullptr;
}

MF_OIDN_API bool oidnIsCPUDeviceSupported() { return offers_cpu(); }
MF_OIDN_API bool oidnIsCUDADeviceSupported(int /*number*/) { return false; }
MF_OIDN_API bool oidnIsHIPDeviceSupported(int /*number*/) { return false; }
MF_OIDN_API bool oidnIsMetalDeviceSupported(void* /*device*/) { return false; }
MF_OIDN_API bool oidnIsSYCLDeviceSupported(const void* /*device*/) { return false; }

MF_OIDN_API Device* oidnNewDevice(DeviceType type) { return new_device(type); }

MF_OIDN_API Device* oidnNewDeviceByID(int number) {
  return guarded(nullptr, [&] { return new Device(physical_device(number).id); });
}

MF_OIDN_API Device* oidnNewDeviceByUUID(const void* /*uuid*/) { return no_device_with("UUID"); }
MF_OIDN_API Device* oidnNewDeviceByLUID(const void* /*luid*/) { return no_device_with("LUID"); }

MF_OIDN_API Device* oidnNewDeviceByPCIAddress(int /*domain*/, int /*bus*/, int /*device*/, int /*function*/) {
  return no_device_with("PCI address");
}

MF_OIDN_API Device* oidnNewCUDADevice(const int* /*numbers*/, const void* /*streams*/, int /*count*/) {
  return new_device(DeviceType::kCuda);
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
  return (device != nullptr ? device->errors() : general_errors()).take(message);
}

MF_OIDN_API void oidnCommitDevice(Device* device) {
  with(device, [](Device& on) { on.commit(); });
}

MF_OIDN_API void oidnSyncDevice(Device* device) {
  with(device, [](Device& on) {
    on.check_ready();
    on.queue().finish();
  });
}

MF_OIDN_API void* oidnNewSharedSemaphoreFromFD(Device* device, unsigned /*type*/, int /*descriptor*/) {
  return no_semaphore(device);
}

MF_OIDN_API void* oidnNewSharedSemaphoreFromWin32Handle(Device* device, unsigned /*type*/, void* /*handle*/,
                                                        const void* /*name*/) {
  return no_semaphore(device);
}

MF_OIDN_API void oidnSignalSemaphoresAsync(Device* device, const void* /*semaphores*/,
                                           const uint64_t* /*values*/, int /*count*/) {
  use_semaphores(device);
}

MF_OIDN_API void oidnWaitSemaphoresAsync(Device* device, const void* /*semaphores*/,
                                         const uint64_t* /*values*/, const uint32_t* /*timeouts*/,
                                         int /*count*/) {
  use_semaphores(device);
}

MF_OIDN_API void oidnRetainSemaphore(void* /*semaphore*/) { refuse_semaphore_handle(); }
MF_OIDN_API void oidnReleaseSemaphore(void* /*semaphore*/) { refuse_semaphore_handle(); }

// NOLINTEND(readability-identifier-naming)
