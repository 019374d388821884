// One try at a job, on a device that may fall back to the CPU.
#pragma once

#include <functional>
#include <vector>

#include "api/fallback/mirrored_buffer.h"

namespace mf::api {

// Points a copy of a job at the memory that this try's device can reach. Host memory stays as it is.
class Attempt {
 public:
  // kLater is on the CPU too, once the GPU has been lost with the job's results. Until then nothing changes.
  enum class Place { kGpu, kCpu, kLater };

  // `progress` is the highest fraction that any try at this job has reported.
  Attempt(Place place, PendingResults& results, double& progress)
      : place_(place), results_(results), progress_(progress) {}

  [[nodiscard]] Place place() const { return place_; }

  void reads(Image& image);
  // Only the first `channels` of each pixel.
  void writes(Image& image, int channels);
  void reads(TensorMemory& tensor, uint64_t bytes) { reach(tensor, bytes, buffers_.inputs); }
  void writes(TensorMemory& tensor, uint64_t bytes) { reach(tensor, bytes, buffers_.outputs); }
  // Makes the fractions go on from where the tries before left off, so that they never fall.
  void reports_to(std::function<bool(double)>& keep_going);
  // For a job whose output may be another frame's, or may not come at all.
  void delays_output() { delays_output_ = true; }
  // For a job that forgets the earlier frames, and so can run after they have been lost.
  void starts_afresh() { needs_history_ = false; }

  // The rest is for when the job has named all of its memory.

  [[nodiscard]] const BufferJob& buffers() const { return buffers_; }
  [[nodiscard]] bool needs_history() const { return needs_history_; }
  // Whether the mirrors have all the images that it takes to do the job again.
  [[nodiscard]] bool can_be_redone() const { return !uses_host_memory_ && !delays_output_; }
  // For a job that may fail after it has written its output: keeps the inputs in host memory that it
  // overwrites.
  void save_overwritten(std::vector<std::byte>& storage);
  void note_run() { has_run_ = true; }
  // A buffer whose inputs the run has overwritten leaves the GPU, since only its mirror still has them.
  void restore_overwritten() const;
  // Nothing can fail any more.
  void report_end() const;

 private:
  // Replaces `buffer` with its part on the GPU and returns null, or clears it and returns its mirror.
  std::byte* reach(std::shared_ptr<Buffer>& buffer, const Footprint& footprint, std::vector<Range>& ranges);
  void reach(TensorMemory& tensor, uint64_t bytes, std::vector<Range>& ranges);

  Place place_;
  PendingResults& results_;
  double& progress_;
  std::function<bool(double)> listener_;
  BufferJob buffers_;
  bool uses_host_memory_ = false;
  bool delays_output_ = false;
  bool needs_history_ = true;
  bool has_run_ = false;
  std::vector<Image> host_inputs_;
  std::optional<Image> host_output_;
  std::span<const std::byte> overwritten_;
};

}  // namespace mf::api
