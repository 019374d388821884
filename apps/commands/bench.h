#pragma once

#include <vector>

#include "bench/measure.h"
#include "commands/device_choice.h"
#include "commands/names.h"

namespace midframe::tool {

enum class Network { kSmall, kBase, kLarge };

inline constexpr Named<Network> kNetworks[] = {
    {"small", Network::kSmall}, {"base", Network::kBase}, {"large", Network::kLarge}};

struct BenchRequest {
  std::vector<Network> networks = {};  // none means base
  Size size = {};
  DeviceChoice device = {};
  int runs = 0;
  bool profile = false;
  bool json = false;
};

struct BenchReport {
  struct Result {
    Network network;
    Measurement measurement;
  };
  mf_device_info device;
  double device_ready_seconds;
  Size size;
  std::vector<Result> results = {};
};

int run_bench(const BenchRequest& request);

}  // namespace midframe::tool
