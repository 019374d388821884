#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/device_choice.h"
#include "denoise/frame.h"
#include "sequence/frame_range.h"

namespace midframe::tool {

struct DenoiseRequest {
  FrameSettings settings = {};          // for a sequence, its file names are patterns
  std::vector<FrameRange> frames = {};  // by default those that exist
  DeviceChoice device = {};
  mf_quality quality = MF_QUALITY_HIGH;
  bool clean_guides = false;
  bool prefilter = false;
  bool no_repair = false;
  float input_scale = 0;
  bool hold_exposure = false;
  std::optional<int> exposure_frame = {};
  std::string weights = {};
  std::optional<mf_temporal> temporal = {};
  std::vector<int> cuts = {};
  mf_view view = MF_VIEW_RESULT;
  bool replace_input = false;
  bool skip_existing = false;
  bool quiet = false;
  bool json = false;

  [[nodiscard]] bool is_temporal() const { return temporal && *temporal != MF_TEMPORAL_OFF; }
  [[nodiscard]] bool holds_exposure() const { return hold_exposure || exposure_frame; }
};

struct LayerReport {
  Size size = {};
  std::string layer = {};
  std::string albedo = {};
  std::string normal = {};
  std::string motion = {};
  std::string depth = {};
  mf_content content = MF_CONTENT_HDR;
  std::string weights = {};
  mf_precision precision = MF_PRECISION_AUTO;
  int tile_count = 0;
  mf_denoise_result result = {};
};

struct FrameReport {
  std::string input = {};
  std::string output = {};
  std::string error = {};
  bool is_skipped = false;
  std::vector<LayerReport> layers = {};  // none for a frame that failed or was skipped
};

struct DenoiseReport {
  mf_device_info device = {};
  std::vector<FrameReport> frames = {};
};

// Like every command, returns the exit status or throws.
int run_denoise(const DenoiseRequest& request);

}  // namespace midframe::tool
