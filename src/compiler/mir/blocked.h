// Lowers the nodes that run on blocked tensors and on images.
#pragma once

#include <map>
#include <span>

#include "compiler/mir/value_map.h"

namespace mf {

class BlockedLowering {
 public:
  explicit BlockedLowering(ValueMap& held) : held_(held), graph_(held.graph()), mir_(held.mir()) {}

  // The plan's value for an image, a parameter or a dense value.
  int value_of(ValueId id);

  // The nodes of a partition, in order. Its tensors are packed as they are needed, and its result is
  // unpacked.
  void add_partition(std::span<const Node* const> nodes);
  // The convolution that makes the node's first input does the operation too, where it can.
  void add_step(const Node& node, StepOperation operation);
  // An image operator between images and row-major tensors.
  void add_whole(const Node& node, StepOperation operation);

 private:
  void add_node(const Node& node);
  void add_image_operator(const Node& node, const op::Image& image);
  void add_conv(const Node& node);
  void add_concat(const Node& node);
  Strided operand(ValueId id);
  std::vector<Strided> operands(const Node& node);

  ValueMap& held_;
  const Graph& graph_;
  Mir& mir_;
  std::map<ValueId, int> values_;
  // Of the partition in hand.
  std::map<ValueId, int> blocked_;
  bool reads_tensors_ = false;
};

}  // namespace mf
