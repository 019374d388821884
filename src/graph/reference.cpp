#include "graph/reference.h"

#include <algorithm>

#include "graph/reference_image.h"

namespace mf::reference {
namespace {

double at(const Array& features, int64_t channel, int64_t y, int64_t x) {
  const int64_t height = features.shape[2];
  const int64_t width = features.shape[3];
  return y >= 0 && y < height && x >= 0 && x < width ? features.elements[(channel * height + y) * width + x]
                                                     : 0;
}

class NodeEvaluator {
 public:
  NodeEvaluator(std::vector<const Array*> inputs, Array& result, Positions& repaired)
      : inputs_(std::move(inputs)), result_(result), repaired_(repaired) {}

  void operator()(const op::Conv& conv) {
    const Array& weights = *inputs_[1];
    const int64_t taps = element_count(weights.shape) / weights.shape[0];
    fill([&](int64_t output, int64_t y, int64_t x) {
      double sum = inputs_[2]->elements[output];
      int64_t tap = output * taps;
      for (int64_t input = 0; input < weights.shape[1]; ++input) {
        for (int64_t p = 0; p < weights.shape[2]; ++p) {
          for (int64_t q = 0; q < weights.shape[3]; ++q) {
            sum += weights.elements[tap++] * at(*inputs_[0], input,
                                                y * conv.stride[0] + p * conv.dilation[0] - conv.pad[0],
                                                x * conv.stride[1] + q * conv.dilation[1] - conv.pad[1]);
          }
        }
      }
      return sum;
    });
  }

  void operator()(const op::Relu& /*relu*/) {
    fill([&](int64_t c, int64_t y, int64_t x) { return std::max(at(*inputs_[0], c, y, x), 0.0); });
  }

  void operator()(const op::MaxPool& /*pool*/) {
    const Array& input = *inputs_[0];
    fill([&](int64_t c, int64_t y, int64_t x) {
      return std::max({at(input, c, 2 * y, 2 * x), at(input, c, 2 * y, 2 * x + 1),
                       at(input, c, 2 * y + 1, 2 * x), at(input, c, 2 * y + 1, 2 * x + 1)});
    });
  }

  void operator()(const op::Upsample& /*upsample*/) {
    fill([&](int64_t c, int64_t y, int64_t x) { return at(*inputs_[0], c, y / 2, x / 2); });
  }

  void operator()(const op::Concat& /*concat*/) {
    auto next = result_.elements.begin();
    for (const Array* part : inputs_) next = std::ranges::copy(part->elements, next).out;
  }

  void operator()(const op::CellLuminance& cells) { cell_luminance(cells, *inputs_[0], result_); }
  void operator()(const op::Exposure& /*exposure*/) {
    exposure_scale(*inputs_[0], inputs_[1]->elements[0], result_);
  }
  void operator()(const op::Encode& stage) { encode(stage, inputs_, result_, repaired_); }
  void operator()(const op::Decode& stage) { decode(stage, inputs_, result_); }

 private:
  template <class Element>
  void fill(const Element& element) {
    size_t index = 0;
    for (int64_t c = 0; c < result_.shape[1]; ++c) {
      for (int64_t y = 0; y < result_.shape[2]; ++y) {
        for (int64_t x = 0; x < result_.shape[3]; ++x) result_.elements[index++] = element(c, y, x);
      }
    }
  }

  std::vector<const Array*> inputs_;
  Array& result_;
  Positions& repaired_;
};

}  // namespace

uint64_t evaluate(const Graph& graph, std::vector<Array>& bound) {
  std::vector<Array> values(graph.values().size());
  for (size_t id = 0; id < values.size(); ++id) {
    const Value& value = graph.values()[id];
    if (!value.constant) continue;
    const std::vector<float> elements = value.constant->to_floats();
    values[id] = {value.shape, {elements.begin(), elements.end()}};
  }
  std::vector<ValueId> bound_ids = graph.inputs();
  bound_ids.insert(bound_ids.end(), graph.outputs().begin(), graph.outputs().end());
  for (size_t i = 0; i < bound_ids.size(); ++i) values[bound_ids[i]] = bound.at(i);

  Positions repaired;
  for (const Node& node : graph.nodes()) {
    Array& result = values[node.output];
    if (result.shape.empty()) {
      result.shape = graph.value(node.output).shape;
      if (const auto* stage = std::get_if<op::Decode>(&node.op))
        result.shape.push_back(stage->inner_channels);
    }
    result.elements.resize(element_count(result.shape));
    std::vector<const Array*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) inputs.push_back(&values[id]);
    std::visit(NodeEvaluator(std::move(inputs), result, repaired), node.op);
  }
  for (size_t i = graph.inputs().size(); i < bound_ids.size(); ++i) bound[i] = values[bound_ids[i]];
  return repaired.size();
}

}  // namespace mf::reference
