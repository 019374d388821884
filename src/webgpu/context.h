// An open device, and the error scopes that turn what it refuses into failures.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "gpu/abilities.h"
#include "runtime/device.h"
#include "webgpu/functions.h"

namespace mf::webgpu {

struct Adapter {
  Owned<WGPUAdapter> handle;
  DeviceInfo info;
};

// Fails where there is no wgpu-native.
std::vector<Adapter> find_adapters();

// Safe to use from several threads.
class Context {
 public:
  Context(const Adapter& adapter, const DeviceOptions& options);

  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] const gpu::Abilities& abilities() const { return abilities_; }
  [[nodiscard]] WGPUDevice device() const { return device_.get(); }
  [[nodiscard]] WGPUQueue queue() const { return queue_.get(); }
  // Seconds a tick, or 0 where there are no timestamps.
  [[nodiscard]] double timestamp_period() const { return timestamp_period_; }

  // Every call that can be refused belongs in one of these. Scopes are the device's, so threads take turns.
  void checked(const char* what, const std::function<void()>& work);
  // wgpu-native aborts the process on submitting invalid commands, so they are checked first.
  void submit(const char* what, const std::function<void(WGPUCommandEncoder)>& encode);
  // Waits for all work so far, and hands over the first bytes of a buffer that can be mapped.
  void read_mapped(WGPUBuffer buffer, uint64_t bytes, const std::function<void(const std::byte*)>& use);

  Owned<WGPUBuffer> create_buffer(uint64_t bytes, WGPUBufferUsage usage);

 private:
  DeviceInfo info_;
  gpu::Abilities abilities_;
  Warn warn_;
  std::mutex mutex_;
  std::atomic<bool> is_lost_ = false;
  Owned<WGPUDevice> device_;
  Owned<WGPUQueue> queue_;
  double timestamp_period_ = 0;
};

}  // namespace mf::webgpu
