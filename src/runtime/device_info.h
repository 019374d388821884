// What a device is, and what it is opened with.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>

namespace mf {

class Device;

enum class DeviceKind { kCpu, kDiscreteGpu, kIntegratedGpu, kSoftwareGpu };

struct DeviceInfo {
  std::string id;
  std::string name;
  std::string driver;
  DeviceKind kind = DeviceKind::kCpu;
  int threads = 0;
  bool has_fp16 = false;
  bool has_matrices = false;
  uint64_t memory_bytes = 0;
  uint32_t vendor_id = 0;
  std::array<uint8_t, 16> uuid{};
  std::string pci_address;
};

using Warn = std::function<void(const std::string&)>;
// Calls task(context, i) for each i below count, on any threads, and returns when all have returned.
using HostParallelFor = std::function<void(size_t count, void (*task)(void*, size_t), void* context)>;

struct DeviceOptions {
  int threads = 0;  // 0: every core that the process may use.
  HostParallelFor parallel_for;
  bool use_matrices = true;
  bool use_lane_layouts = true;   // Otherwise matrices are reached through the standard loads and stores.
  bool forces_half_sums = false;  // Tests set this to reach them on a device that gains nothing by them.
  bool use_dot_products = true;   // Tests turn this off to reach the plain int8 kernels.
  bool use_cache = true;
  bool shares_memory = false;
  std::string cache_directory;
  Warn warn = [](const std::string&) {};
};

}  // namespace mf
