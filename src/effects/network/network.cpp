#include "effects/network/network.h"

#include <algorithm>

namespace mf {
namespace {

ElementType blocked_type(const Graph& graph, Precision precision, const Device& device) {
  const auto convolves_halves = [&](const Node& node) {
    return std::holds_alternative<op::Conv>(node.op) &&
           graph.value(node.output).type == ElementType::kFloat16;
  };
  const bool is_half =
      precision == Precision::kFp16 ||
      (precision != Precision::kFp32 && std::ranges::any_of(graph.nodes(), convolves_halves));
  return is_half && device.info().has_fp16 ? ElementType::kFloat16 : ElementType::kFloat32;
}

void check_fits(const GivenTensor& tensor, const Port& port, const char* role) {
  if (tensor.port.type != port.type || tensor.port.shape != port.shape) {
    fail(Fault::kInvalidArgument, "the ", role, " '", port.name, "' must be ", to_string(port.type), " ",
         to_string(port.shape), ", but is ", to_string(tensor.port.type), " ", to_string(tensor.port.shape));
  }
  if (!has_memory(tensor))
    fail(Fault::kInvalidArgument, "the ", role, " '", port.name, "' has neither data nor a buffer");
}

bool overlap(const GivenTensor& a, const GivenTensor& b) {
  const auto start = [](const GivenTensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.memory.host) + tensor.memory.offset;
  };
  return a.memory.buffer == b.memory.buffer &&
         std::max(start(a), start(b)) < std::min(start(a) + a.port.bytes(), start(b) + b.port.bytes());
}

void check_overlaps(const NetworkJob& job) {
  for (const GivenTensor& output : job.outputs) {
    for (const auto* others : {&job.inputs, &job.outputs}) {
      for (const GivenTensor& other : *others) {
        if (&other != &output && overlap(output, other))
          fail(Fault::kInvalidArgument, "the output '", output.port.name, "' overlaps '", other.port.name,
               "'");
      }
    }
  }
}

}  // namespace

Network::Network(const std::shared_ptr<Device>& device, const std::shared_ptr<const Model>& model,
                 const NetworkSettings& settings)
    : model_(model),
      instance_(device, {},
                {.build_graph =
                     [this, &settings](Extent size) {
                       Ports others;
                       return size == Extent{} ? lower_network(*model_, settings, ports_)
                                               : lower_network(*model_, settings_for(size), others);
                     },
                 .blocked_type = [&on = *device, precision = settings.steps.precision](
                                     const Graph& graph) { return blocked_type(graph, precision, on); },
                 .steps = settings.steps,
                 .memory_halvings = settings.memory_halvings,
                 .equip =
                     [records = device->frames() != nullptr](Executable& plan) {
                       if (records) add_spares(plan);
                     }}) {
  if (instance_.has_frames()) prepare_for_frames();
  // The model is as large as its weights, so it is kept only where it can be needed.
  if (std::ranges::none_of(free_pictures_, [](const auto& picture) { return picture.has_value(); }))
    model_ = nullptr;
}

std::vector<Binding> Network::bind(const NetworkJob& job) {
  std::vector<Binding> bindings;
  const std::vector<const GivenTensor*> inputs = match_by_name(ports_.inputs, job.inputs, "input");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = ports_.inputs[i].name;
    if (inputs[i] == nullptr && ports_.fixed[i]) continue;
    if (inputs[i] == nullptr) fail(Fault::kInvalidArgument, "the input '", name, "' is missing");
    check_fits(*inputs[i], ports_.inputs[i], "input");
    if (!ports_.fixed[i]) {
      bindings.push_back({.tensor = inputs[i]->memory});
    } else if (read_elements(*inputs[i]) != ports_.fixed[i]->bytes) {
      fail(Fault::kInvalidArgument, "the input '", name,
           "' is fixed, and differs from what the runner was made for");
    }
  }
  const std::vector<const GivenTensor*> outputs = match_by_name(ports_.outputs, job.outputs, "output");
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != nullptr) check_fits(*outputs[i], ports_.outputs[i], "output");
    const auto binding = static_cast<int>(bindings.size());
    bindings.push_back({.tensor = outputs[i] != nullptr
                                      ? outputs[i]->memory
                                      : TensorMemory{.buffer = instance_.plans().first().spare(binding)}});
  }
  check_overlaps(job);
  return bindings;
}

RunReport Network::run(const NetworkJob& job) {
  std::vector<Binding> bindings = bind(job);
  return instance_.run({}, bindings, job.keep_going, job.profile);
}

}  // namespace mf
