// Stands in for the back end in a build without it.
#include "backends/gpu/webgpu/webgpu_device.h"
#include "base/error.h"

namespace mf::webgpu {

std::vector<DeviceInfo> describe_devices() { return {}; }

std::shared_ptr<Device> create_device(const DeviceOptions& /*options*/, std::optional<size_t> /*number*/) {
  fail(Fault::kUnsupported, "this build of Midframe has no WebGPU back end");
}

}  // namespace mf::webgpu
