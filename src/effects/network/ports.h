// A model's inputs and outputs, and the graph that it becomes once their shapes are fixed.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/planner.h"
#include "import/model.h"
#include "runtime/device.h"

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
  int memory_halvings = 0;  // As in a Recipe.
};

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::shared_ptr<const Tensor>> fixed;  // For each input; null unless it is a fixed one.
};

// The graph's inputs are those that are not fixed.
Graph lower_network(const Model& model, const NetworkSettings& settings, Ports& ports);

bool has_memory(const GivenTensor& tensor);
std::vector<std::byte> read_elements(const GivenTensor& tensor);

// For each port, the tensor of its name, or null. Fails on a name that is unknown or given twice.
std::vector<const GivenTensor*> match_by_name(const std::vector<Port>& ports,
                                              const std::vector<GivenTensor>& given, const char* role);

}  // namespace mf
