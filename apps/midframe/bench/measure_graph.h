#pragma once

#include "bench/timing.h"
#include "commands/graph_job.h"

namespace midframe::tool {

struct GraphMeasurement {
  std::vector<NamedArray> inputs = {};
  std::vector<NamedArray> outputs = {};  // of the last timed run
  double ready_seconds = 0;
  mf_runner_info plan = {};
  double flops = 0;
  Timing timing = {};
  std::string failure = {};  // empty when the last timed run wrote what an untimed one from host memory did
};

// Times a model with its tensors in buffers of the device.
GraphMeasurement measure_graph(const Device& device, const Model& model, const GraphRequest& request,
                               mf_precision precision, std::vector<NamedArray> inputs,
                               const TimingRequest& timing);

}  // namespace midframe::tool
