// A network as a file or a caller describes it: ONNX or TOSA operators over named values, with some extents
// free.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "import/limits.h"
#include "ir/tensor.h"

namespace mf {

constexpr int64_t kFreeExtent = -1;

using Weights = std::map<std::string, std::shared_ptr<const Tensor>>;
using Attribute =
    std::variant<std::vector<int64_t>, std::vector<float>, std::string, std::shared_ptr<const Tensor>>;

struct ModelInput {
  std::string name;
  Shape shape;
  ElementType type = ElementType::kFloat32;
  bool has_rank = true;                   // If not, `shape` is empty and any shape will do.
  std::vector<std::string> extent_names;  // In a checked model, one for each axis: a free extent's, or "".
  bool is_fixed = false;                  // Its elements decide a shape, so it is lowered as a constant.
  // The batch that stands in for a free first extent which the caller leaves open, or kFreeExtent.
  int64_t default_batch = kFreeExtent;

  [[nodiscard]] bool accepts(const Shape& given) const {
    const auto fits = [](int64_t wanted, int64_t extent) {
      return wanted == kFreeExtent || wanted == extent;
    };
    return !has_rank || std::ranges::equal(shape, given, fits);
  }
};
using ModelOutput = ModelInput;

struct ModelNode {
  std::string operation;            // With its domain in front, unless that is ONNX's own.
  std::vector<std::string> inputs;  // An empty name is an optional input or output left out.
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
  // For a node from a branch of an If: a bool. Where it is a constant and false, there is no such node.
  std::string guard;
  std::string lack;  // What the file gave this node that Midframe cannot hold, if anything.
  std::string loop;  // For a node from the body of a Loop: the name of that loop's iteration number.
};

// A Loop's inputs, as the reader leaves them. Its body's nodes are in the model, and read the iteration
// number and the carried values by the names here. After those come the body's results, one for each output.
namespace loop_inputs {
enum : size_t { kTrips, kFirstCondition, kNextCondition, kIteration, kCarried };
}  // namespace loop_inputs

struct Model {
  std::string format;
  std::string topology = "custom";
  int opset = 21;
  std::vector<ModelInput> inputs;
  Weights weights;
  std::vector<ModelNode> nodes;  // In a checked model, each comes after those that it reads.
  std::vector<std::string> outputs;
  std::vector<ModelOutput> declared_outputs;  // In a checked model, one for each of `outputs`.
};

inline uint64_t count_parameters(const Model& model) {
  uint64_t count = 0;
  for (const auto& [name, tensor] : model.weights) count += element_count(tensor->shape);
  return count;
}

// How a model's nodes hang together, as far as it shows without shapes.

// Puts each node after those that it reads. Fails on a cycle, and on a name that is missing or repeated.
void sort_nodes(Model& model);

// Of sorted nodes: drops the nodes, further outputs and weights that no output depends on.
void drop_unused(Model& model);

// Of sorted nodes: marks the inputs whose elements decide a shape. Where that would be a picture or the
// like, the shape would change with each run. A node that cannot take that is marked as lacking instead.
void find_fixed_inputs(Model& model);

}  // namespace mf
