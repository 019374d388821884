#include "compiler/mir/partitions.h"

#include <algorithm>

namespace mf {
namespace {

// Leaves room in an int for halos, and for doubling once more.
constexpr int64_t kMaxExtent = int64_t{1} << 20;

// Blocked tensors are stacked two at a time, so the last of many parts would be copied as many times.
constexpr size_t kMostStackedParts = 16;

bool is_pointwise(const Node& node) { return has_access(node.op, ImageTraits::Access::kPointwise); }

class PartitionFinder {
 public:
  explicit PartitionFinder(const ValueMap& held)
      : held_(held), graph_(held.graph()), is_blocked_(graph_.values().size()), follows_image_(is_blocked_) {}

  std::vector<int> find() {
    const std::vector<Node>& nodes = graph_.nodes();
    for (const Node& node : nodes) {
      follows_image_[node.output] = is_pointwise(node) || any_of(node, follows_image_);
      is_blocked_[node.output] = held_.is_needed(node.output) && runs_blocked(node);
    }
    std::vector<int> partitions(nodes.size(), -1);
    const auto partition_of = [&](const Node* reader) {
      return reader != nullptr ? partitions[reader - nodes.data()] : -1;
    };
    for (int index = static_cast<int>(nodes.size()) - 1; index >= 0; --index) {
      const Value& result = graph_.value(nodes[index].output);
      if (!is_blocked_[nodes[index].output]) continue;
      const std::vector<const Node*>& readers = held_.readers(nodes[index].output);
      const int shared = partition_of(readers[0]);
      const bool stays_inside =
          result.kind == ValueKind::kTensor && shared >= 0 &&
          std::ranges::all_of(readers, [&](const Node* reader) { return partition_of(reader) == shared; });
      partitions[index] = stays_inside ? shared : index;
    }
    drop_small(partitions);
    return partitions;
  }

 private:
  void drop_small(std::vector<int>& partitions) const {
    const int least = held_.mir().plan.target.least_partition_convs;
    if (least == 1) return;
    std::vector<int> convs(partitions.size());
    for (size_t index = 0; index < partitions.size(); ++index) {
      const Node& node = graph_.nodes()[index];
      if (partitions[index] < 0) continue;
      // Pointwise image operators exist only on blocked tensors.
      const bool must_stay = follows_image_[node.output];
      convs[partitions[index]] += must_stay ? least : std::holds_alternative<op::Conv>(node.op) ? 1 : 0;
    }
    for (int& partition : partitions)
      if (partition >= 0 && convs[partition] < least) partition = -1;
  }

  static bool any_of(const Node& node, const std::vector<bool>& marks) {
    return std::ranges::any_of(node.inputs, [&](ValueId id) { return marks[id]; });
  }

  [[nodiscard]] bool is_feature_map(ValueId id) const {
    const Value& value = graph_.value(id);
    const bool is_precise_enough = held_.mir().plan.target.blocked_type == ElementType::kFloat32 ||
                                   held_.storage_type(id) == ElementType::kFloat16 || follows_image_[id];
    return is_float(value.type) && is_precise_enough && value.shape.size() == 4 && value.shape[0] == 1 &&
           std::ranges::min(value.shape) > 0 && std::ranges::max(value.shape) <= kMaxExtent;
  }

  [[nodiscard]] bool runs_blocked(const Node& node) const {
    if (is_pointwise(node)) return true;
    if (!is_feature_map(node.output)) return false;
    const Shape& input = graph_.value(node.inputs[0]).shape;
    if (const auto* conv = std::get_if<op::Conv>(&node.op)) {
      const Shape& weights = graph_.value(node.inputs[1]).shape;
      return is_plain_3x3(*conv, weights) && conv->pad == std::array{1, 1, 1, 1} &&
             (follows_image_[node.output] || is_blocked_[node.inputs[0]] ||
              suits_blocked(held_.mir().plan.target, input, weights));
    }
    // On their own, the others are not worth packing for.
    if (!any_of(node, is_blocked_)) return false;
    if (const auto* resample = std::get_if<op::Resample>(&node.op))
      return *resample == op::upsample_2x2(input) || *resample == op::max_pool_2x2(input);
    if (const auto* concat = std::get_if<op::Concat>(&node.op))
      return concat->axis == 1 && node.inputs.size() <= kMostStackedParts &&
             std::ranges::all_of(node.inputs, [&](ValueId id) { return is_feature_map(id); });
    const auto* elementwise = std::get_if<op::Elementwise>(&node.op);
    return elementwise != nullptr && *elementwise == op::kRelu;
  }

  const ValueMap& held_;
  const Graph& graph_;
  std::vector<bool> is_blocked_;
  std::vector<bool> follows_image_;
};

}  // namespace

bool suits_blocked(const Target& target, const Shape& input, const Shape& weights) {
  return input[0] == 1 && input[2] * input[3] >= target.least_blocked_pixels &&
         weights[0] * weights[1] >= target.least_blocked_weights;
}

bool is_plain_3x3(op::Conv conv, const Shape& weights) {
  conv.pad = {};
  return conv == op::Conv{} && weights[2] == 3 && weights[3] == 3;
}

std::vector<int> find_partitions(const ValueMap& held) { return PartitionFinder(held).find(); }

}  // namespace mf
