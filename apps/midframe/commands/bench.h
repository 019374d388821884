#pragma once

#include <vector>

#include "bench/measure.h"
#include "bench/measure_graph.h"
#include "bench/measure_upscaler.h"
#include "commands/device_choice.h"
#include "support/names.h"

namespace midframe::tool {

enum class Network { kSmall, kBase, kLarge };

inline constexpr Named<Network> kNetworks[] = {
    {"small", Network::kSmall}, {"base", Network::kBase}, {"large", Network::kLarge}};

struct BenchRequest {
  std::vector<Network> networks = {};  // none means base
  GraphRequest graph = {};             // with a model, that is timed instead
  bool upscales = false;               // then the model, if any, is the upscaler's
  bool adds_temporal = false;
  double scale = 2;
  std::string output_folder = {};
  std::optional<Size> size = {};
  DeviceChoice device = {};
  TimingRequest timing = {};
  bool json = false;
};

struct BenchReport {
  struct Result {
    Network network;
    mf_temporal temporal;
    Measurement measurement;
  };
  mf_device_info device;
  double device_ready_seconds;
  Size size;
  std::vector<Result> results = {};
};

struct GraphBenchReport {
  mf_device_info device;
  double device_ready_seconds;
  std::string model;
  mf_precision precision;
  GraphMeasurement measurement;
};

struct UpscalerBenchReport {
  mf_device_info device;
  double device_ready_seconds;
  UpscalerMeasurement measurement;
};

int run_bench(const BenchRequest& request);

}  // namespace midframe::tool
