// An open device, and the error scopes that turn what it refuses into failures.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "base/float_state.h"
#include "gpu/abilities.h"
#include "runtime/device.h"
#include "webgpu/functions.h"

namespace mf::webgpu {

// The name, the driver and the kind.
DeviceInfo describe_adapter(const Functions& wgpu, WGPUAdapter adapter);

// What the device's callbacks reach, and the host's lock. It outlives the device.
struct Listener {
  Warn warn;
  mf_webgpu_lock_fn lock_scopes = nullptr;
  void* lock_scopes_user = nullptr;
  std::atomic<bool> is_lost = false;

  void lock() const {
    if (lock_scopes != nullptr) call_host(lock_scopes, lock_scopes_user, 1);
  }
  void unlock() const {
    if (lock_scopes != nullptr) call_host(lock_scopes, lock_scopes_user, 0);
  }
};

// Safe to use from several threads.
class Context {
 public:
  // Takes a reference to the device.
  Context(const Functions& wgpu, WGPUDevice device, DeviceInfo info, bool has_dot_products,
          std::shared_ptr<Listener> listener);

  [[nodiscard]] const Functions& wgpu() const { return wgpu_; }
  [[nodiscard]] const DeviceInfo& info() const { return info_; }
  [[nodiscard]] const gpu::Abilities& abilities() const { return abilities_; }
  [[nodiscard]] WGPUDevice device() const { return device_.get(); }
  [[nodiscard]] WGPUQueue queue() const { return queue_.get(); }
  // Seconds a tick, or 0 where there are no timestamps.
  [[nodiscard]] double timestamp_period() const { return timestamp_period_; }
  [[nodiscard]] const std::shared_ptr<Ledger>& ledger() const { return ledger_; }
  [[nodiscard]] bool is_lost() const { return listener_->is_lost; }
  void note_loss() { listener_->is_lost = true; }
  void check_alive(const char* what) const;

  // Every call that can be refused belongs in one of these. Scopes are the device's, so threads take turns.
  void checked(const char* what, const std::function<void()>& work);
  void require_blocking() const;
  // wgpu-native aborts the process on submitting invalid commands, so they are checked first.
  void submit(const char* what, const std::function<void(WGPUCommandEncoder)>& encode);

  Owned<WGPUBuffer> create_buffer(Account& account, uint64_t bytes, WGPUBufferUsage usage);
  // One that kernels can bind, with room for their widest element at its end.
  Owned<WGPUBuffer> create_storage(Account& account, uint64_t bytes);
  // The offset and the length are whole words. Unless it `flushes`, they wait for the host's next submission.
  void write(WGPUBuffer buffer, uint64_t offset, std::span<const std::byte> words, bool flushes = true);
  // This and a submission call the host's callbacks, which may call Midframe, so neither holds a lock.
  void poll(bool waits) const;

 private:
  Functions wgpu_;
  DeviceInfo info_;
  gpu::Abilities abilities_;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
  std::shared_ptr<Listener> listener_;
  std::mutex mutex_;
  Owned<WGPUDevice> device_;
  Owned<WGPUQueue> queue_;
  double timestamp_period_ = 0;
};

// Four words.
constexpr uint64_t kWidestElement = 16;
// Bounds the staging memory of one transfer.
constexpr size_t kPieceBytes = 16 << 20;

}  // namespace mf::webgpu
