// A model's inputs and outputs, and the graph that it becomes once their shapes are fixed.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "compiler/planner.h"
#include "import/lowering.h"
#include "runtime/device.h"

namespace mf {

// An input or an output.
struct Port {
  // An axis whose length depends on the data, and the output that holds that length.
  struct Length {
    int axis = 0;
    size_t count = 0;
  };

  std::string name;
  ElementType type = ElementType::kFloat32;
  Shape shape;  // With the bound on each axis of `lengths`.
  std::vector<Length> lengths;
  bool is_count = false;
  bool is_state = false;

  [[nodiscard]] uint64_t bytes() const;
};

// What a caller has for one. In an example that only fixes a shape, the memory is unset.
struct GivenTensor {
  Port port;
  TensorMemory memory;
};

// An output that feeds an input of the next job.
struct Tie {
  std::string output;
  std::string input;
};

// The names of a plan's steps, and whether each has an epilogue.
using StepNames = std::map<std::string, bool>;

struct NetworkSettings {
  StepOptions steps;
  std::map<std::string, int64_t> dimensions;
  std::vector<GivenTensor> examples;
  std::vector<Tie> ties;
  std::optional<StepNames> probed;  // If set, the network is a probe of these steps; see overflow.h.
  int memory_halvings = 0;          // As in a Recipe.
};

struct Ports {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<std::shared_ptr<const Tensor>> fixed;  // For each input; null unless it is a fixed one.
  std::vector<std::pair<int, int>> tied;             // The bindings of each tie's input and output.
  Bounds bounds;
  Complaints complaints;
  std::vector<std::string> probed_steps;

  // A fixed input has no binding.
  [[nodiscard]] int binding_of(size_t input) const {
    return static_cast<int>(std::ranges::count(std::span(fixed).first(input), nullptr));
  }
};

// The graph's inputs are those that are not fixed. Its outputs are the model's, and then the counts.
// Where a run has checks but no output has a length, one count holds their status alone.
Graph lower_network(const Model& model, const NetworkSettings& settings, Ports& ports);

bool has_memory(const GivenTensor& tensor);
std::vector<std::byte> read_elements(const GivenTensor& tensor);
// Both work from the start of the tensor.
void read_bytes(const TensorMemory& memory, std::span<std::byte> bytes);
void write_bytes(const TensorMemory& memory, std::span<const std::byte> bytes);

// Fails, listing the names that there are, on one that is unknown.
template <class Item>
size_t place_of(const std::vector<Item>& items, const std::string& name, const char* role) {
  const auto found = std::ranges::find(items, name, &Item::name);
  if (found != items.end()) return found - items.begin();
  std::string names;
  for (const Item& known : items) names += (names.empty() ? "'" : ", '") + known.name + "'";
  fail(Fault::kInvalidArgument, "the model has no ", role, " '", name, "'; it has ",
       names.empty() ? "none" : names);
}

// For each port, the tensor of its name, or null. Fails on a name that is unknown or given twice.
std::vector<const GivenTensor*> match_by_name(const std::vector<Port>& ports,
                                              const std::vector<GivenTensor>& given, const char* role);

}  // namespace mf
