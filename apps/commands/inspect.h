#pragma once

#include <string>

#include "commands/device_choice.h"
#include "commands/model_file.h"

namespace midframe::tool {

struct InspectRequest {
  std::string model = {};
  Size size = {};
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

int run_inspect(const InspectRequest& request);

}  // namespace midframe::tool
