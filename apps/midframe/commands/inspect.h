#pragma once

#include <string>

#include "commands/graph_job.h"
#include "commands/model_file.h"

namespace midframe::tool {

struct InspectRequest {
  GraphRequest graph = {};
  std::optional<Size> size = {};
  DeviceChoice device = {};
  bool json = false;
};

struct InspectReport {
  const ModelFile& file;
  std::string standard_name;  // empty for any other weights
  Size size;
  double flops;
  mf_device_info device;
  mf_denoiser_info plan;
};

struct GraphInspectReport {
  const ModelFile& file;
  mf_precision precision;
  mf_device_info device = {};
  std::optional<Runner> runner = {};
  std::string obstacle = {};  // why there is no runner
};

int run_inspect(const InspectRequest& request);

}  // namespace midframe::tool
