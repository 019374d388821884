#include "cpu/cpu_device.h"

#include "base/error.h"

namespace mf::cpu {

std::vector<std::string> available_simd_targets() { return {}; }

DeviceInfo describe_device() { return {.id = "cpu"}; }

std::shared_ptr<Device> create_device(const DeviceOptions& /*options*/, const std::string& /*simd_target*/) {
  fail(Fault::kUnsupported, "this build has no CPU kernels");
}

}  // namespace mf::cpu
