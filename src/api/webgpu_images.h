#pragma once

#include <midframe/webgpu.h>

#include "api/handles.h"

namespace mf::api {

// Checks the host's images against what WebGPU would refuse. The device was adopted through WebGPU.
struct WebGpuImageReader {
  const mf_device& device;

  Image operator()(const mf_webgpu_image* image, const char* name, bool is_output) const;
};

}  // namespace mf::api
