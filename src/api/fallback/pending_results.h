// Keeps the buffers of a device that may fall back safe from the loss of its GPU.
//
// Each buffer has a mirror in host memory, with all that the host has written. A job's results are pending
// while only the GPU has them. They stay so only as long as the mirrors hold that job's inputs, so that the
// CPU can compute them again. Settling a job brings its results into the mirrors, in one way or the other.
//
// Results that depend on earlier frames cannot be computed again. If the GPU is lost with them, whatever
// reads those bytes fails until they have been written anew.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "runtime/device.h"

namespace mf::api {

class Fallback;

// The bytes of a buffer that a job or a copy touches: all from `begin` to `end`, or only those of `pixels`.
struct Footprint {
  size_t begin = 0;
  size_t end = 0;
  std::optional<Image> pixels;  // Set where there are gaps. It names no memory.

  static Footprint of(Image image);
  [[nodiscard]] size_t size() const { return end - begin; }
};

// PendingResults guards all but the bytes.
struct Mirror {
  std::unique_ptr<std::byte[]> bytes;
  std::shared_ptr<Buffer> gpu;  // Null once the buffer has left the GPU. The mirror is then the buffer.
  bool has_jobs_in_place = false;
  std::vector<uint8_t> lost;  // 1 for each byte that was lost with the GPU. Empty while there is none.
};

struct Range {
  std::shared_ptr<Mirror> mirror;
  Footprint footprint;
  std::shared_ptr<Buffer> gpu;  // Where a job found or left it; null for the mirror.
};

bool meet(std::span<const Range> some, std::span<const Range> others);

struct BufferJob {
  using Redo = std::function<void(const std::shared_ptr<Device>& cpu)>;

  std::vector<Range> inputs;
  std::vector<Range> outputs;
  bool stays_on_gpu = false;  // Its results are fetched only when they are needed.
  Redo redo;                  // From the mirrors to the mirrors. Empty where that would give other results.
  size_t bytes_read = 0;      // Of its results, by the host, straight from the GPU.
};

// Safe to use from several threads.
class PendingResults {
 public:
  explicit PendingResults(Fallback& fallback) : fallback_(fallback) {}

  void write(const std::shared_ptr<Mirror>& mirror, size_t offset, std::span<const std::byte> source);
  void read(const std::shared_ptr<Mirror>& mirror, size_t offset, std::span<std::byte> destination);
  // Nothing will read the buffer again.
  void release(Mirror& mirror) noexcept;

  // Returns the buffer's part on the GPU, where that is wanted and there is one. Otherwise the buffer leaves
  // the GPU for good.
  std::shared_ptr<Buffer> reach(const std::shared_ptr<Mirror>& mirror, bool wants_gpu);
  // Before the job runs. `fills_outputs` says that it leaves nothing of their content.
  void prepare(const BufferJob& job, bool fills_outputs);
  // After it has run. If its results must be fetched now and that fails, its inputs are as before.
  void add(BufferJob job);

 private:
  // Calls `work` with the lock, and once more if it loses the GPU.
  void locked(const std::function<void()>& work);
  // The rest needs the lock.
  [[nodiscard]] std::shared_ptr<Buffer> on_gpu(const Mirror& mirror) const;
  void settle(const BufferJob& job);
  void settle_if(const std::function<bool(const BufferJob&)>& is_wanted);
  void leave_gpu(const std::shared_ptr<Mirror>& mirror);
  void fetch(const BufferJob& job);

  Fallback& fallback_;
  std::mutex mutex_;
  std::list<BufferJob> jobs_;  // No job's results are among the inputs of another.
  std::vector<std::byte> staged_;
};

}  // namespace mf::api
