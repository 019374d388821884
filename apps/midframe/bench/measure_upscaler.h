#pragma once

#include "bench/panning_scene.h"
#include "bench/timing.h"

namespace midframe::tool {

struct UpscalerMeasurement {
  Size render_size = {};
  Size output_size = {};
  double ready_seconds = 0;
  mf_upscaler_info plan = {};
  Timing timing = {};
  UpscaleFigures check = {};
};

// Times all stages of a frame, with its images in buffers of the device, and checks the last timed one.
UpscalerMeasurement measure_upscaler(const Device& device, const Model& model, Size output_size, double scale,
                                     const TimingRequest& timing);

}  // namespace midframe::tool
