#pragma once

#include <midframe/midframe.hpp>
#include <string>

#include "bench/output_check.h"
#include "bench/timing.h"

namespace midframe::tool {

struct Measurement {
  std::string weights = {};
  mf_precision precision = MF_PRECISION_AUTO;
  int tile_width = 0;
  int tile_height = 0;
  int tile_count = 0;
  double ready_seconds = 0;  // to create the denoiser, on a device that exists
  uint64_t planned_bytes = 0;
  uint64_t image_bytes = 0;
  Timing timing = {};
  CheckFigures check = {};
};

// Times a denoiser of HDR colour with both guides on the benchmark's scene, and checks what it wrote.
Measurement measure(const Device& device, const mf_denoiser_options& options, const TimingRequest& timing);

}  // namespace midframe::tool
