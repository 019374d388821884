// Drafts of the steps on features and images.
#pragma once

#include <map>
#include <span>

#include "compiler/drafts/holdings.h"

namespace mf {

class FeatureDrafter {
 public:
  explicit FeatureDrafter(Holdings& held) : held_(held), graph_(held.graph()), drafts_(held.drafts()) {}

  // The plan's value for an image, a parameter or a dense value.
  int value_of(ValueId id);

  // The nodes of an island, in order. Its tensors are packed as they are needed, and its result is unpacked.
  void add_island(std::span<const Node* const> nodes);
  // An image stage that touches no tensor.
  void add_stage(const Node& node, StepOperation operation);
  // One between images and row-major tensors.
  void add_whole(const Node& node, StepOperation operation);

 private:
  void add_node(const Node& node);
  void add_image_operator(const Node& node, const op::Image& image);
  void add_conv(const Node& node);
  void add_concat(const Node& node);
  int operand(ValueId id);
  std::vector<int> operands(const Node& node);
  void add(const std::string& name, StepOperation operation, const std::vector<int>& inputs, int output);

  Holdings& held_;
  const Graph& graph_;
  Drafts& drafts_;
  std::map<ValueId, int> values_;
  // Of the island in hand.
  std::map<ValueId, int> features_;
  bool reads_tensors_ = false;
};

}  // namespace mf
