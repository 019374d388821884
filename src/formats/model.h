// A network as a file or a caller describes it: ONNX operators over named values, with some extents free.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/tensor.h"

namespace mf {

// The largest file that is read into memory; a hundred times the largest standard weights.
constexpr size_t kMaxModelBytes = size_t{1} << 30;
constexpr int64_t kFreeExtent = -1;

using Weights = std::map<std::string, std::shared_ptr<const Tensor>>;
using Attribute = std::variant<std::vector<int64_t>, std::vector<float>, std::string>;

struct ModelInput {
  std::string name;
  Shape shape;
  ElementType type = ElementType::kFloat32;
};

struct ModelNode {
  std::string operation;
  std::vector<std::string> inputs;  // An empty name is an optional input left out.
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
};

struct Model {
  std::string format;
  std::string topology = "custom";
  std::vector<ModelInput> inputs;
  Weights weights;
  std::vector<ModelNode> nodes;
  std::vector<std::string> outputs;
};

}  // namespace mf
