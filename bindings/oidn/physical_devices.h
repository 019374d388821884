// Which of Midframe's devices a host is offered, under Open Image Denoise's environment variables.
#pragma once

#include <string>
#include <vector>

namespace midframe::oidn {

// A Vulkan device reports kCpu too. The interface has no value for Vulkan, hosts throw on values that
// they do not know, and like the CPU it takes host memory and no other interface's handles.
enum class DeviceType : int { kDefault = 0, kCpu = 1, kSycl = 2, kCuda = 3, kHip = 4, kMetal = 5 };

struct PhysicalDevice {
  std::string id;  // Midframe's.
  std::string name;
};

// GPUs, best first, and then the CPU.
const std::vector<PhysicalDevice>& physical_devices();
const PhysicalDevice& physical_device(int number);

bool offers_cpu();

// Midframe's name for the device that a host gets when it asks for this type.
std::string device_id_for(DeviceType type);

}  // namespace midframe::oidn
