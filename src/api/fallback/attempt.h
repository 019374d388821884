// One try at a job, on a device that may fall back to the CPU.
#pragma once

#include <functional>
#include <vector>

#include "api/fallback/mirrored_buffer.h"

namespace mf::api {

// Points a copy of a job at the memory that this try's device can reach. Host memory stays as it is.
class Attempt {
 public:
  // `progress` is the highest fraction that any try at this job has reported.
  Attempt(bool is_on_gpu, double& progress) : is_on_gpu_(is_on_gpu), progress_(progress) {}

  [[nodiscard]] bool is_on_gpu() const { return is_on_gpu_; }

  void reads(Image& image);
  // Only the first `channels` of each pixel.
  void writes(Image& image, int channels);
  void reads(TensorMemory& tensor, uint64_t bytes) { reach(tensor, bytes, false); }
  void writes(TensorMemory& tensor, uint64_t bytes) { reach(tensor, bytes, true); }
  // Makes the fractions go on from where the tries before left off, so that they never fall.
  void reports_to(std::function<bool(double)>& keep_going);

  // After the job has succeeded.
  void note_results() const;

 private:
  struct Output {
    std::shared_ptr<MirroredBuffer> buffer;
    Footprint footprint;
    std::shared_ptr<Buffer> gpu;
  };

  // Replaces `buffer` with its part on the GPU and returns null, or clears it and returns its mirror.
  std::byte* reach(std::shared_ptr<Buffer>& buffer, const Footprint& footprint, bool is_output);
  void reach(TensorMemory& tensor, uint64_t bytes, bool is_output);

  bool is_on_gpu_;
  double& progress_;
  std::vector<Output> outputs_;
};

}  // namespace mf::api
