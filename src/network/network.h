// Any model with its shapes fixed, planned for one device.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/model.h"
#include "plan/planner.h"
#include "runtime/device.h"
#include "runtime/profile.h"

namespace mf {

// An input or an output.
struct Port {
  std::string name;
  ElementType type = ElementType::kFloat32;
  Shape shape;

  [[nodiscard]] uint64_t bytes() const;
};

// What a caller has for one. In an example that only fixes a shape, the memory is unset.
struct GivenTensor {
  Port port;
  TensorMemory memory;
};

struct NetworkSettings {
  StepOptions steps;
  std::map<std::string, int64_t> dimensions;
  std::vector<GivenTensor> examples;
  int memory_halvings = 0;  // As for plan_smaller_tiles.
};

struct NetworkJob {
  std::vector<GivenTensor> inputs;
  std::vector<GivenTensor> outputs;
  bool profile = false;
  std::function<bool(double)> keep_going = [](double) { return true; };
};

// One job at a time.
class Network {
 public:
  Network(const std::shared_ptr<Device>& device, const Model& model, const NetworkSettings& settings);

  // Checks every tensor before any work starts.
  RunReport run(const NetworkJob& job);

  [[nodiscard]] const std::vector<Port>& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Port>& outputs() const { return outputs_; }
  [[nodiscard]] bool is_fixed(size_t input) const { return fixed_[input] != nullptr; }
  [[nodiscard]] const Tensor& fixed(size_t input) const { return *fixed_[input]; }
  [[nodiscard]] const Plan& plan() const { return *plan_; }
  [[nodiscard]] Runner& runner() const { return *runner_; }
  [[nodiscard]] uint64_t memory_bytes() const { return runner_->memory_bytes(); }
  [[nodiscard]] const std::vector<StepProfile>& steps() const { return steps_; }
  [[nodiscard]] const std::vector<double>& step_seconds() const { return step_seconds_; }
  [[nodiscard]] std::span<double> step_seconds() { return step_seconds_; }

 private:
  Graph lower(const Model& model, const NetworkSettings& settings);
  std::vector<Binding> bind(const NetworkJob& job);

  std::shared_ptr<Device> device_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
  std::vector<std::shared_ptr<const Tensor>> fixed_;  // For each input; null unless it is a fixed one.
  std::vector<std::shared_ptr<Buffer>> spares_;       // For each output, once a job has left it out.
  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<Runner> runner_;
  std::vector<StepProfile> steps_;
  std::vector<double> step_seconds_;
};

}  // namespace mf
