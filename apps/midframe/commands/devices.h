#pragma once

namespace midframe::tool {

struct DevicesRequest {
  bool json = false;
};

int run_devices(const DevicesRequest& request);

}  // namespace midframe::tool
