#include "reference/evaluate.h"

#include "reference/image_stages.h"
#include "reference/nss_stages.h"

namespace mf::reference {
namespace {

void evaluate_image(const op::Image& image, const std::vector<const Array*>& inputs, Array& result,
                    Positions& repaired, const nss::Frame& frame, Array& next_state) {
  if (image.as<op::Decode>() != nullptr && result.shape.size() == 2)
    result.shape.push_back(image->traits().inner_channels);
  const auto count = static_cast<size_t>(element_count(result.shape));
  is_float(result.type) ? result.elements.resize(count) : result.integers.resize(count);
  if (const auto* cells = image.as<op::CellLuminance>()) return cell_luminance(*cells, *inputs[0], result);
  if (image.as<op::Exposure>() != nullptr) return exposure_scale(*inputs[0], inputs[1]->elements[0], result);
  if (const auto* stage = image.as<op::Encode>()) return encode(*stage, inputs, result, repaired);
  if (const auto* stage = image.as<op::Decode>()) return decode(*stage, inputs, result);
  if (const auto* stage = image.as<op::NssPrepare>())
    return prepare(*stage, frame, inputs, next_state, result);
  if (const auto* stage = image.as<op::NssResolve>())
    return resolve(*stage, frame, inputs, next_state, result);
  fail(Fault::kInternal, image->traits().name, " has no reference form");
}

}  // namespace

uint64_t evaluate(const Graph& graph, std::vector<Array>& bound, const nss::Frame& frame) {
  std::vector<Array> values(graph.values().size());
  for (size_t id = 0; id < values.size(); ++id) {
    const Value& value = graph.values()[id];
    values[id] = value.constant ? to_array(*value.constant) : Array{.shape = value.shape, .type = value.type};
  }
  std::vector<ValueId> bound_ids = graph.inputs();
  bound_ids.insert(bound_ids.end(), graph.outputs().begin(), graph.outputs().end());
  for (size_t i = 0; i < bound_ids.size(); ++i) {
    if (i < graph.inputs().size() || graph.value(bound_ids[i]).kind == ValueKind::kImage)
      values[bound_ids[i]] = bound.at(i);
  }

  Positions repaired;
  for (const Node& node : graph.nodes()) {
    Array& result = values[node.output];
    std::vector<const Array*> inputs;
    inputs.reserve(node.inputs.size());
    for (const ValueId id : node.inputs) inputs.push_back(&values[id]);
    if (const auto* image = std::get_if<op::Image>(&node.op)) {
      evaluate_image(*image, inputs, result, repaired, frame, values[node.inputs.back()]);
    } else {
      evaluate_node(node.op, inputs, result);
    }
  }
  for (size_t i = 0; i < bound_ids.size(); ++i) bound.at(i) = values[bound_ids[i]];
  return repaired.size();
}

}  // namespace mf::reference
