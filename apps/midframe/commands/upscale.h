#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/device_choice.h"
#include "upscale/output_frame.h"
#include "weights/catalogue.h"

namespace midframe::tool {

// For a sequence, the file names in `input` and `output` are patterns.
struct UpscaleRequest {
  InputSettings input = {};
  OutputSettings output = {};
  std::optional<FrameRange> frames = {};  // by default those that exist
  std::string model = std::string(kUpscalerName);
  std::string jitter_table = {};
  Pair jitter_scale = {1, 1};
  int jitter_start = 1;  // the frame that has the standard sequence's first point
  double scale = 2;
  std::optional<Size> size = {};  // of the output, in place of the scale
  float exposure = 0;             // 0 is automatic
  std::vector<int> cuts = {};
  mf_precision history = MF_PRECISION_AUTO;
  mf_upscale_view view = MF_VIEW_RESULT;
  DeviceChoice device = {};
  bool quiet = false;
  bool json = false;
};

struct UpscaleReport {
  struct Frame {
    int number;
    std::string input;
    std::string output;
    std::vector<FrameOrigins> layers;
    Pair jitter;
    double device_seconds;
  };
  mf_device_info device = {};
  Size render_size = {};
  Size output_size = {};
  uint64_t memory_bytes = 0;
  std::vector<Frame> frames = {};
};

int run_upscale(const UpscaleRequest& request);

}  // namespace midframe::tool
