// A device of our own whose memory and progress another interface of the same GPU can see. This header names
// nothing of Vulkan's.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>

#include "runtime/device_info.h"

namespace mf {
class Buffer;
}
namespace mf::gpu {
class Encoder;
}

namespace mf::vulkan {

// Is given a file descriptor, which becomes its own unless it throws. On Windows it borrows an NT handle.
using Importer = std::function<void(intptr_t handle)>;

struct SharedMemory {
  uint64_t allocated_bytes = 0;
  std::function<void(const Importer&)> export_to;
};

struct SharedBuffer {
  std::shared_ptr<Buffer> buffer;
  uint64_t handle = 0;  // As in an ExternalResource.
  SharedMemory memory;
};

// Timeline semaphores, whose values are frames. The other interface raises the first, and Vulkan the second.
enum class SharedSemaphore { kCopied, kComputed };

// Its device has frames, which the caller counts.
class SharedQueue {
 public:
  virtual ~SharedQueue() = default;
  [[nodiscard]] virtual const std::shared_ptr<Device>& device() const = 0;
  // For the caller to hold from a recording until its submission. Under DeviceOptions::shares_memory, a
  // blocking run holds it too.
  [[nodiscard]] virtual std::recursive_mutex& turn() const = 0;

  virtual SharedBuffer create_buffer(uint64_t bytes) = 0;
  virtual void export_semaphore(SharedSemaphore which, const Importer& importer) = 0;
  // A word to which a submission's last command writes the low half of its frame. A lost device may raise a
  // semaphore without running the commands, so only this says that they ran. It starts undefined.
  [[nodiscard]] virtual SharedMemory stamp() const = 0;
  // What the stamp says. It calls no driver, and needs no turn.
  [[nodiscard]] virtual bool has_run(uint64_t frame) const = 0;

  // These three tell how far kComputed is, and need no turn. They fail if the device is lost.
  [[nodiscard]] virtual uint64_t reached() const = 0;
  virtual void wait_until(uint64_t frame) const = 0;
  [[nodiscard]] virtual bool reaches(uint64_t frame, std::chrono::nanoseconds timeout) const = 0;
  // Signals from the host what a lost device no longer will, unless the GPU itself has gone. For one thread.
  virtual void raise_after_loss(uint64_t frame) noexcept = 0;
  // For when the other interface has failed: lets every submission up to `frame` run without its signal.
  virtual void skip_to(uint64_t frame) = 0;
  // Waits until the next submission has a command buffer.
  virtual void make_room() = 0;
  // The commands start once kCopied has reached `frame`, and then raise kComputed to it.
  virtual void submit(uint64_t frame, const std::function<void(gpu::Encoder&)>& encode) = 0;
};

// Both find the GPU by the UUID of `wanted`, and give it that one's id and PCI address. They fail, as
// unsupported and with the reason, where Vulkan lacks it or cannot share it.
DeviceInfo describe_shared_device(const DeviceInfo& wanted);
std::unique_ptr<SharedQueue> open_shared_queue(const DeviceInfo& wanted, const DeviceOptions& options,
                                               uint32_t max_submissions);

}  // namespace mf::vulkan
