#pragma once

#include <array>
#include <midframe/midframe.hpp>
#include <span>
#include <vector>

namespace midframe::tool {

// The scene's colour, albedo and normal, and an output: RGB float images, each held once, where the device
// works on them. That is host memory for the CPU and a buffer for a GPU.
// For a temporal denoiser, one more holds kSteadyPasses in each pixel.
class Workload {
 public:
  Workload(const Device& device, int width, int height, bool has_motion);

  // Valid while this workload stays where it is.
  [[nodiscard]] mf_denoise_job job() const;
  [[nodiscard]] uint64_t bytes() const {
    return (host_memory_.size() + buffers_.size()) * row_floats_ * height_ * sizeof(float);
  }

  // Fills the output with NaN, which shows what a run leaves unwritten.
  void poison_output();
  void read_output_rows(int first_row, std::span<float> rows) const;

 private:
  enum Index { kColor, kAlbedo, kNormal, kOutput, kMotion, kDepth, kCount };

  void write_rows(Index index, int first_row, std::span<const float> rows);

  size_t row_floats_;
  int height_;
  std::vector<std::vector<float>> host_memory_;
  std::vector<Buffer> buffers_;
  std::array<mf_image, kCount> images_{};
};

// Motion and then depth. The scene stands still, but a stage's time does not depend on how far it looks.
constexpr std::array<float, 3> kSteadyPasses{0.125F, 0.0625F, 10};
constexpr mf_temporal_frame kSteadyFrame{.depth_flags = MF_DEPTH_DISTANCE};

// Images move in bands of this many rows: few enough not to show in the peak memory, and enough that a GPU
// is not waited for on every row.
constexpr int kBandRows = 16;

}  // namespace midframe::tool
