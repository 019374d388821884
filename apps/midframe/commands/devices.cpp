#include "commands/devices.h"

#include <midframe/midframe.hpp>

#include "commands/json.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/names.h"

namespace midframe::tool {

int run_devices(const DevicesRequest& request) {
  const std::vector<mf_device_info> devices = list_devices();
  if (request.json) {
    print_json(devices);
    return kExitSuccess;
  }
  std::vector<TableRow> rows = {{"device", "kind", "name", "driver", "memory", "features"}};
  for (const mf_device_info& device : devices) {
    std::vector<std::string> features;
    if (device.threads > 0)
      features.push_back(text(device.threads, device.threads == 1 ? " thread" : " threads"));
    if (device.has_fp16 != 0) features.emplace_back("fp16");
    if (device.has_matrices != 0) features.emplace_back("matrices");
    rows.push_back({device.id, name_of(device.kind, kDeviceKinds), device.name, device.driver,
                    device.memory_bytes > 0 ? megabytes(device.memory_bytes) : "", join(features, ", ")});
  }
  print_table("llllrl", rows);
  return kExitSuccess;
}

}  // namespace midframe::tool
