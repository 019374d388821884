#include "effects/network/overflow.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/half.h"

namespace mf {
namespace {

template <class Bits>
float sum_of_non_finite(std::span<const std::byte> bytes, Bits exponent, float (*to_float)(Bits)) {
  const size_t count = bytes.size() / sizeof(Bits);
  const auto at = [&](size_t index) {
    Bits bits = 0;
    std::memcpy(&bits, &bytes[index * sizeof(Bits)], sizeof(Bits));
    return bits;
  };
  // This loop has no branch, so that it is vectorised.
  Bits found = 0;
  for (size_t i = 0; i < count; ++i) found |= static_cast<Bits>((at(i) & exponent) == exponent);
  float sum = 0;
  for (size_t i = 0; found != 0 && i < count; ++i)
    sum += (at(i) & exponent) == exponent ? to_float(at(i)) : 0;
  return sum;
}

ValueId add_sum(Graph& graph, ValueId id) {
  const Value value = graph.value(id);
  const std::string name = value.name + ".sum";
  if (!is_float(value.type) || element_count(value.shape) == 0)
    return graph.add_constant(name, std::make_shared<const Tensor>(Tensor::from_floats({1}, {0})));
  if (value.shape.empty()) id = graph.add_node(name, op::Reshape{{1}}, {id});
  std::vector<int> axes(graph.value(id).shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  id = graph.add_node(name, op::Reduce{.axes = axes}, {id});
  return graph.add_node(name, op::Cast{}, {graph.add_node(name, op::Reshape{{1}}, {id})});
}

ValueId add_sums(Graph& graph, const std::vector<ValueId>& values) {
  std::vector<ValueId> sums;
  sums.reserve(values.size());
  for (const ValueId id : values) sums.push_back(add_sum(graph, id));
  return graph.add_node("sums", op::Concat{0}, sums);
}

// Finds the value that each step of a plan stores. A step has the name of its first node, or of its weights.
class StepResults {
 public:
  StepResults(const Graph& graph, const StepNames& steps)
      : graph_(graph), steps_(steps), readers_(graph.values().size()) {
    for (const Node& node : graph.nodes()) {
      for (const ValueId id : node.inputs) readers_[id].push_back(&node);
    }
  }

  void list(std::vector<ValueId>& values, std::vector<std::string>& names) const {
    const std::vector<Node>& nodes = graph_.nodes();
    auto step = steps_.end();
    for (size_t i = 0; i < nodes.size(); ++i) {
      const std::string& name = name_of(nodes[i]);
      if (step == steps_.end()) step = steps_.find(name);
      if (step == steps_.end() && std::holds_alternative<op::Conv>(nodes[i].op))
        step = steps_.find(layer_name(graph_.value(nodes[i].inputs[1])));
      // A model's node may become several.
      if (step == steps_.end() || (i + 1 < nodes.size() && name_of(nodes[i + 1]) == name)) continue;
      values.push_back(step->second ? after_epilogue(nodes[i].output) : nodes[i].output);
      names.push_back(std::exchange(step, steps_.end())->first);
    }
  }

 private:
  [[nodiscard]] const std::string& name_of(const Node& node) const { return graph_.value(node.output).name; }

  [[nodiscard]] ValueId after_epilogue(ValueId id) const {
    for (bool is_activated = false; readers_[id].size() == 1;) {
      const Node& reader = *readers_[id][0];
      const auto* elementwise = std::get_if<op::Elementwise>(&reader.op);
      const bool may_be_fused = elementwise != nullptr
                                    ? !is_activated || elementwise->function == Function::kAdd
                                    : op::is_view(reader.op);
      if (!may_be_fused || steps_.contains(name_of(reader)) || !is_float(graph_.value(reader.output).type))
        break;
      is_activated |= elementwise != nullptr && arity(elementwise->function) == 1;
      id = reader.output;
    }
    return id;
  }

  const Graph& graph_;
  const StepNames& steps_;
  std::vector<std::vector<const Node*>> readers_;
};

template <class Work>
bool has_epilogue(const Work& work) {
  if constexpr (requires { work.epilogue.activation; }) {
    return work.epilogue.activation.function != Function::kIdentity ||
           work.epilogue.residual != work::Epilogue::Residual::kNone;
  } else {
    return false;
  }
}

}  // namespace

bool OutputSums::are_large(const std::vector<Port>& ports) {
  // One thread scans this in about the time of a submission.
  constexpr uint64_t kMostHostBytes = 256 << 10;
  uint64_t bytes = 0;
  for (const Port& port : ports) bytes += is_float(port.type) ? port.bytes() : 0;
  return bytes > kMostHostBytes;
}

std::vector<float> OutputSums::of(const std::vector<GivenTensor>& outputs) {
  // Each costs a GPU a submission, and summing them there costs two.
  constexpr int kMostBuffersRead = 2;
  const auto needs_reading = [](const GivenTensor& one) {
    return one.memory.buffer && is_float(one.port.type);
  };
  std::vector<float> sums(outputs.size());
  if (!are_large(ports_) && std::ranges::count_if(outputs, needs_reading) <= kMostBuffersRead) {
    std::ranges::transform(outputs, sums.begin(), sum_of);
    return sums;
  }
  std::vector<Binding> bindings;
  for (const GivenTensor& output : outputs) {
    if (is_float(output.port.type)) bindings.push_back({.tensor = output.memory});
  }
  const auto build_graph = [this](Extent /*size*/) {
    Graph graph;
    std::vector<ValueId> values;
    values.reserve(ports_.size());
    for (const Port& port : ports_) {
      values.push_back(
          is_float(port.type)
              ? graph.add_input(port.name, ValueKind::kTensor, port.shape, port.type)
              : graph.add_constant(port.name, std::make_shared<Tensor>(Tensor::from_integers({}, {0}))));
    }
    graph.add_output(add_sums(graph, values));
    return graph;
  };
  if (!on_device_) {
    on_device_.emplace(device_, Extent{},
                       Recipe{.build_graph = build_graph,
                              .blocked_type = [](const Graph& /*graph*/) { return ElementType::kFloat32; }});
  }
  bindings.push_back({.tensor = {.host = reinterpret_cast<std::byte*>(sums.data())}});
  on_device_->run({}, bindings, [](double /*done*/) { return true; }, false);
  return sums;
}

float sum_of(const GivenTensor& tensor) {
  if (!is_float(tensor.port.type)) return 0;
  const std::vector<std::byte> copy = tensor.memory.buffer ? read_elements(tensor) : std::vector<std::byte>();
  const std::span<const std::byte> bytes(tensor.memory.buffer ? copy.data() : tensor.memory.host,
                                         static_cast<size_t>(tensor.port.bytes()));
  if (tensor.port.type == ElementType::kFloat16)
    return sum_of_non_finite<uint16_t>(bytes, 0x7C00, half_to_float);
  return sum_of_non_finite<uint32_t>(bytes, 0x7F800000,
                                     [](uint32_t bits) { return std::bit_cast<float>(bits); });
}

bool are_finite(std::span<const float> sums) {
  return std::ranges::all_of(sums, [](float sum) { return std::isfinite(sum); });
}

StepNames step_names(const Plan& plan) {
  StepNames names;
  for (const Step& step : plan.steps) {
    if (const auto* tensors = std::get_if<TensorStep>(&step.operation))
      names[step.name] |= std::visit([](const auto& work) { return has_epilogue(work); }, tensors->work);
    const auto* conv = std::get_if<ConvStep>(&step.operation);
    if (conv == nullptr) continue;
    // A leader's name comes first, with a plus.
    const size_t plus = conv->leader ? step.name.find('+') : std::string::npos;
    names[step.name.substr(0, plus)] = names[step.name.substr(plus + 1)] = true;
  }
  return names;
}

ValueId add_probes(Graph& graph, const std::vector<ValueId>& outputs, const StepNames& steps,
                   std::vector<std::string>& probed_steps) {
  std::vector<ValueId> results;
  StepResults(graph, steps).list(results, probed_steps);
  std::vector<ValueId> values = graph.inputs();
  for (const ValueId id : outputs) {
    // An output of the type fp16 overflows in any precision.
    const Value value = graph.value(id);
    values.push_back(value.type == ElementType::kFloat16
                         ? graph.add_node(value.name + ".half", op::Elementwise{Function::kToHalf},
                                          {graph.add_node(value.name + ".half", op::Cast{}, {id})})
                         : id);
  }
  values.insert(values.end(), results.begin(), results.end());
  return add_sums(graph, values);
}

std::optional<size_t> find_spoilt(std::span<const float> narrow, std::span<const float> wide) {
  for (size_t i = 0; i < narrow.size(); ++i) {
    if (!std::isfinite(narrow[i]) && !std::isnan(wide[i]) && narrow[i] != wide[i]) return i;
  }
  return std::nullopt;
}

void fail_for_overflow(const std::string& output, const std::vector<std::string>& steps,
                       std::span<const float> narrow, std::span<const float> wide) {
  const std::optional<size_t> step = find_spoilt(narrow.last(steps.size()), wide.last(steps.size()));
  fail(Fault::kOverflow, "fp16 overflowed", step ? ", first in the step '" + steps[*step] + "'" : "",
       ", and left NaN or infinity in the output '", output, "'; use the precision fp32");
}

}  // namespace mf
