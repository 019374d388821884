// The hardware layer: what the executor needs of a graphics API. Vulkan and WebGPU each implement it, and
// know no plan and no operator. Whatever a Hal makes is destroyed before the Hal and before its own resource
// group.
#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backends/gpu/device_caps.h"
#include "backends/gpu/kernel.h"
#include "runtime/device_info.h"
#include "runtime/diagnostics.h"
#include "runtime/image.h"

namespace mf::gpu {

// Four words. Buffers are multiples of this, so that a kernel can load its widest element at the end of one.
constexpr uint64_t kWidestElement = 16;

// A range of a buffer; or nothing, where the handle is 0.
struct BufferView {
  uint64_t handle = 0;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  uint64_t address = 0;  // Of its first byte, on a device whose kernels use addresses.

  [[nodiscard]] BufferView part(uint64_t start, uint64_t length) const {
    return {handle, offset + start, length, address + start};
  }
};

// What fills one slot of a kernel: a range of a buffer, a texture of the host's, or neither.
struct Descriptor {
  BufferView buffer;
  ExternalResource texture;
};
using Descriptors = std::array<Descriptor, kSlotCount>;

template <class Handle>
Handle handle_as(uint64_t handle) {
  return reinterpret_cast<Handle>(static_cast<uintptr_t>(handle));  // NOLINT(performance-no-int-to-ptr)
}

enum class Location {
  kDevice,
  kWorking,  // On the device too. It is what smaller tiles reduce.
  kHost,     // Mapped, for copies. Only asked for where write_through_queue() declines.
};

// A buffer with its memory.
class Memory {
 public:
  virtual ~Memory() = default;
  [[nodiscard]] const BufferView& view() const { return view_; }
  [[nodiscard]] std::byte* mapped() const { return mapped_; }
  // Unlike a handle, never used again for other memory.
  [[nodiscard]] uint64_t serial() const { return serial_; }

 protected:
  void describe(const BufferView& view, std::byte* mapped) { view_ = view, mapped_ = mapped; }

 private:
  static inline std::atomic<uint64_t> count = 0;
  BufferView view_;
  std::byte* mapped_ = nullptr;
  uint64_t serial_ = ++count;
};

// A compiled kernel. It lives as long as its Hal.
struct Pipeline {};

struct BindSetCounts {
  size_t sets = 1;
  size_t with_textures = 0;  // How many of the last sets may name textures.
  // WebGPU keeps parameters in a buffer that every set names. It holds this many dispatches for each of
  // `copies` encoders that may be unsubmitted at once.
  size_t dispatches = 1;
  size_t copies = 1;
};

// Numbered sets of descriptors. A set is not written while a dispatch of it is unfinished.
class BindSets {
 public:
  virtual ~BindSets() = default;
  virtual void write(size_t set, const Pipeline& pipeline, const Descriptors& descriptors) = 0;
  // Once its dispatches have been encoded: lets go of what the set names, where it holds references.
  virtual void release(size_t /*set*/) {}
};

// What commands leave for the host: some bytes, and the times of their laps.
class Readback {
 public:
  enum class Status { kUnanswered, kDiscarded, kWritten };

  virtual ~Readback() = default;
  [[nodiscard]] virtual BufferView view() const = 0;
  // For the host's commands, once their frame has finished. Never waits.
  virtual Status poll() = 0;
  // These two need written content. The second gives false where nothing was timed.
  [[nodiscard]] virtual std::byte* bytes() = 0;
  virtual bool read_laps(std::span<double> seconds) = 0;
  // Waits for a few seconds at most, where destroying what the commands use would otherwise harm them.
  virtual void wait_for_host_commands() const noexcept {}
};

// Adds commands to a command buffer, Midframe's or the host's. Nothing here waits or fails.
class Encoder {
 public:
  virtual ~Encoder() = default;
  // For the dispatches that follow; at most once. `copy` is as in BindSetCounts.
  virtual void use(BindSets& sets, size_t copy) = 0;
  // Readies the sets in use. This must run once before any dispatch of them that names a texture.
  virtual void initialize_sets() {}
  virtual void dispatch(const Pipeline& pipeline, size_t set, const ParameterWords& parameters,
                        const GroupRange& groups) = 0;
  // Between any dispatches, clears and copies.
  virtual void barrier() {}
  // Between dispatches.
  virtual void compute_barrier() {}
  virtual void clear(const BufferView& target) = 0;
  virtual void copy(const BufferView& source, const BufferView& target) = 0;  // The source's bytes.

  // Starts the first of at most `laps`, which hold only dispatches. Each call of lap() ends one.
  virtual void start_clock(Readback& readback, size_t laps) = 0;
  virtual void lap() = 0;
  // For tools such as RenderDoc.
  virtual void push_label(const char* /*name*/) {}
  virtual void pop_label() {}
  // Ends a recording in the host's commands, and marks the readback as written once they have run.
  virtual void finish(Readback& readback) = 0;
};

// A command buffer of Midframe's own, with a readback. Destroying it waits.
class CommandBuffer {
 public:
  virtual ~CommandBuffer() = default;
  // The commands start after all earlier work on the queue. `what` completes "cannot ...". Each submission
  // is waited for before the next.
  virtual void submit(const char* what, const std::function<void(Encoder&)>& encode) = 0;
  // Only where Traits::resubmits.
  virtual void submit_again() {}
  // Host memory as large as the readback, which it may be, and a submission that copies from its start.
  virtual std::byte* staging() = 0;
  virtual void submit_upload(const BufferView& target) = 0;
  // Afterwards the readback has its content. Returns at once if nothing is pending.
  virtual void wait() = 0;
  // Waits and reports nothing, for unwinding.
  virtual void drain() noexcept = 0;
  virtual Readback& readback() = 0;
};

struct Traits {
  DeviceInfo info;
  DeviceCaps caps;  // Without matrices, which are probed.
  // The matrices that the device advertises, and their subgroup size.
  std::vector<MatrixShape> matrix_shapes;
  std::vector<LaneGrid> lane_grids;
  std::vector<StandardShape> standard_shapes;  // The best first.
  int matrix_lanes = 0;

  const char* why_no_queue = nullptr;  // Null where Midframe may submit.
  bool may_fall_back = false;          // A job that fails here is repeated elsewhere.
  bool binds_textures = true;
  bool has_texture_variants = false;  // Kernels that name textures are apart from those that do not.
  bool resubmits = false;
  uint64_t copy_alignment = 1;                                 // Of offsets and lengths.
  size_t max_dispatches = std::numeric_limits<size_t>::max();  // In one of the host's encoders.
};

// An open device. Safe to use from several threads; each object that it makes is for one at a time.
class Hal {
 public:
  virtual ~Hal() = default;
  [[nodiscard]] virtual const Traits& traits() const = 0;
  [[nodiscard]] virtual const std::shared_ptr<ResourceTracker>& tracker() const = 0;
  [[nodiscard]] virtual std::vector<Capability> capabilities(const DeviceCaps& in_use) const = 0;
  // Fails if the device is known to be lost.
  virtual void check_alive(const char* /*what*/) const {}
  // Makes what the API refuses during `work` a failure. For writing bind sets outside a recording.
  virtual void checked(const char* /*what*/, const std::function<void()>& work) { work(); }

  virtual std::unique_ptr<Memory> allocate(ResourceGroup& resources, uint64_t bytes, Location location) = 0;
  // A range of a buffer of the host's. Fails, with `name`, if kernels cannot bind it.
  [[nodiscard]] virtual BufferView borrow(BufferView range, const std::string& name,
                                          bool needs_address) const = 0;
  // Where it can, has whole words written before the host's next submission, and submits nothing itself.
  virtual bool write_through_queue(const BufferView& /*target*/, std::span<const std::byte> /*words*/) {
    return false;
  }

  // One for each kernel. Equal kernels are compiled once.
  virtual std::vector<const Pipeline*> compile(std::span<const Kernel> kernels) = 0;
  virtual std::unique_ptr<BindSets> create_bind_sets(ResourceGroup& resources,
                                                     const BindSetCounts& counts) = 0;
  virtual std::unique_ptr<Readback> create_readback(ResourceGroup& resources, uint64_t bytes,
                                                    size_t laps) = 0;
  virtual std::unique_ptr<CommandBuffer> create_command_buffer(ResourceGroup& resources, uint64_t bytes,
                                                               size_t laps) = 0;
};

}  // namespace mf::gpu
