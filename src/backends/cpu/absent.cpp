// The CPU back end of a build that leaves it out.
#include "backends/cpu/cpu_device.h"
#include "base/error.h"

namespace mf::cpu {

DeviceInfo describe_device() { return {}; }

std::shared_ptr<Device> create_device(const DeviceOptions& /*options*/, const std::string& /*simd_target*/) {
  fail(Fault::kUnsupported, "this build of Midframe leaves out the CPU, and needs a GPU");
}

}  // namespace mf::cpu
