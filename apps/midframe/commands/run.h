#pragma once

#include "commands/graph_job.h"
#include "sequence/frame_range.h"

namespace midframe::tool {

struct RunRequest {
  GraphRequest graph = {};
  std::optional<Size> size = {};
  std::vector<FrameRange> frames = {};
  std::vector<int> cuts = {};
  std::string output_folder = {};
  bool writes_state = false;
  std::vector<std::string> pictures = {};  // [NAME=]FILE
  Changes<PictureOutput> picture_settings = {};
  DeviceChoice device = {};
  bool replace_input = false;
  bool quiet = false;
  bool json = false;
};

struct RunReport {
  struct Picture {
    size_t output;
    std::string file;
    Range range = {};
  };
  mf_device_info device;
  std::vector<NamedArray> inputs = {};
  std::vector<NamedArray> outputs = {};
  std::vector<Picture> pictures = {};
  uint64_t memory_bytes = 0;
  double device_seconds = 0;
  int frame = 0;
  std::string error = {};
};

// Its arrays hold no elements.
struct RunSequenceReport {
  std::vector<RunReport> frames = {};
};

int run_model(const RunRequest& request);

}  // namespace midframe::tool
