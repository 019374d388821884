#pragma once

#include "commands/graph_job.h"

namespace midframe::tool {

struct RunRequest {
  GraphRequest graph = {};
  std::optional<Size> size = {};
  std::string output_folder = {};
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
};

int run_model(const RunRequest& request);

}  // namespace midframe::tool
