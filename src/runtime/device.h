// What a back end provides. Effects and the C interface know devices only through this.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/fork.h"
#include "compiler/plan.h"
#include "compiler/schedule.h"
#include "runtime/device_info.h"
#include "runtime/image.h"
#include "runtime/memory_pool.h"

namespace mf {

struct Diagnostics;
class FrameTimeline;
class Recorder;

// Ranges have been checked by the caller.
class Buffer {
 public:
  virtual ~Buffer() = default;
  [[nodiscard]] virtual size_t size() const = 0;
  virtual void write(size_t offset, std::span<const std::byte> source) = 0;
  // Also copies `source` to `mirror`, in host memory.
  virtual void write_mirrored(size_t offset, std::span<const std::byte> source, std::byte* mirror) {
    write(offset, source);
    std::ranges::copy(source, mirror);
  }
  virtual void read(size_t offset, std::span<std::byte> destination) const = 0;
  // `source` belongs to the same device.
  virtual void copy_from(const Buffer& source, size_t source_offset, size_t bytes) = 0;
  // As InFrames::note_pending.
  virtual void note_pending() noexcept {}
};

// Holds an input that a job's output overlaps.
struct InputCopy {
  std::vector<std::byte> host;
  std::shared_ptr<Buffer> buffer;
};
using InputCopyPool = MemoryPool<std::vector<InputCopy>>;

// Dense and row-major, in host memory aligned to its type, or in a buffer at a multiple of kTensorAlignment.
// No output overlaps another tensor.
struct TensorMemory {
  std::byte* host = nullptr;
  std::shared_ptr<Buffer> buffer;
  uint64_t offset = 0;
  ExternalResource external;
};
// The most that Vulkan or WebGPU may ask of a binding's offset.
constexpr uint64_t kTensorAlignment = 256;

// Numbers that change with each job, as a struct that only an effect's own operators know.
class JobConstants {
 public:
  JobConstants() = default;
  template <class Numbers>
  explicit JobConstants(const Numbers& numbers) {
    static_assert(std::is_trivially_copyable_v<Numbers> && sizeof(Numbers) <= sizeof(bytes_));
    std::memcpy(bytes_.data(), &numbers, sizeof(numbers));
  }
  template <class Numbers>
  [[nodiscard]] Numbers as() const {
    Numbers numbers;
    std::memcpy(static_cast<void*>(&numbers), bytes_.data(), sizeof(numbers));
    return numbers;
  }
  bool operator==(const JobConstants&) const = default;

 private:
  std::array<std::byte, 96> bytes_{};
};

// What a run brings for one input or output of the graph.
struct Binding {
  Image image;             // For an image. No output overlaps an input that the device reads in place.
  float parameter = 0;     // For a parameter.
  float* dense = nullptr;  // For a dense output: host memory that receives it.
  TensorMemory tensor;     // For a tensor.
  JobConstants constants;  // For the operators that read this value.

  [[nodiscard]] const std::shared_ptr<Buffer>& buffer() const {
    return image.buffer ? image.buffer : tensor.buffer;
  }
};

struct RunControl {
  // Told the fraction done, from time to time and on the calling thread. False cancels the run, which
  // then fails with Fault::kCancelled.
  std::function<bool(double)> keep_going = [](double) { return true; };
  // When not empty, one for each step: receives its time, summed over its launches.
  std::span<double> step_seconds;
  // For tests: fill working memory with NaN first, so that a read of anything unwritten shows.
  bool poison_memory = false;
};

struct RunReport {
  uint64_t repaired_pixels = 0;
  double device_seconds = 0;
  // False where copying the half images to the host has shown that none holds 65504, which saves a search.
  bool may_have_saturated = true;
};

// A plan bound to a device, with its working memory. One run at a time.
class Executor {
 public:
  virtual ~Executor() = default;
  virtual RunReport run(std::span<const Binding> bindings, const RunControl& control) = 0;
  // Working memory, packed weights and whatever else it holds on the device, apart from image copies and
  // from what it found in its sibling.
  [[nodiscard]] virtual uint64_t memory_bytes() const = 0;
  [[nodiscard]] virtual std::string kernel_name(int step) const = 0;
  [[nodiscard]] virtual double executed_flops(const Launch& launch) const = 0;
  // The sizes of the buffers that a further sibling's plan could work in. Safe to call from any thread.
  [[nodiscard]] virtual std::vector<uint64_t> shared_buffer_bytes() const { return {}; }
  // Null unless the device is the host's own.
  [[nodiscard]] virtual Recorder* recorder() { return nullptr; }
};

// Safe to use from several threads. Buffers and executors keep alive what they need of their device,
// except for its frames.
class Device {
 public:
  virtual ~Device() = default;
  [[nodiscard]] virtual DeviceInfo info() const = 0;
  // `precision` is that of blocked tensors, and is fp16 only where info().has_fp16. Strided ones may be
  // fp16 anywhere.
  [[nodiscard]] virtual Target target(ElementType precision) const = 0;
  // What an executor for this plan would hold beside Plan::working_bytes(), whatever the tile size.
  [[nodiscard]] virtual uint64_t fixed_bytes(const Plan& plan) const = 0;
  // `sibling` is null, or the first executor for the same graph at another size. Siblings may share weights,
  // working memory and frames in flight, and so take one job at a time between them.
  virtual std::unique_ptr<Executor> create_executor(std::shared_ptr<const Plan> plan,
                                                    const Executor* sibling = nullptr) = 0;
  virtual std::shared_ptr<Buffer> create_buffer(size_t bytes) = 0;
  // Null unless its executors share their memory.
  [[nodiscard]] virtual std::shared_ptr<InputCopyPool> input_copies() const { return nullptr; }
  // Floating-point operations a second, in a register-only loop.
  virtual double measure_peak(ElementType precision) = 0;
  // Null on the CPU.
  [[nodiscard]] virtual const Diagnostics* diagnostics() const { return nullptr; }
  // Null unless the device is the host's own.
  [[nodiscard]] virtual FrameTimeline* frames() const { return nullptr; }

  // In a forked child: a GPU that the parent opened. Nothing of it may be used, or even destroyed.
  [[nodiscard]] bool is_parents_gpu() const {
    return opened_.is_inherited() && info().kind != DeviceKind::kCpu;
  }

 private:
  ForkStamp opened_;
};

}  // namespace mf
