#pragma once

#include <midframe/midframe.hpp>
#include <string>
#include <vector>

#include "bench/output_check.h"

namespace midframe::tool {

struct StepTime {
  std::string name;
  std::string kernel;
  double seconds;  // the median of several runs
  double flops;
  double executed_flops;
  double bytes;

  [[nodiscard]] double per_second(double amount) const { return seconds > 0 ? amount / seconds : 0; }
};

struct Measurement {
  std::string weights = {};
  mf_precision precision = MF_PRECISION_AUTO;
  int tile_width = 0;
  int tile_height = 0;
  int tile_count = 0;
  double ready_seconds = 0;               // to create the denoiser, on a device that exists
  std::vector<double> wall_seconds = {};  // of each timed mf_denoiser_run
  std::vector<double> device_seconds = {};
  uint64_t planned_bytes = 0;
  uint64_t image_bytes = 0;
  uint64_t peak_resident_bytes = 0;
  std::vector<StepTime> steps = {};  // these two only when profiling
  double peak_flops_per_second = 0;
  CheckFigures check = {};
};

// Times a denoiser of HDR colour with both guides on the benchmark's scene, and checks what it wrote.
// With `runs` at 0, it runs for a few seconds.
Measurement measure(const Device& device, const mf_denoiser_options& options, int runs, bool profile);

}  // namespace midframe::tool
