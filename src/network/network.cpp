#include "network/network.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "formats/lowering.h"
#include "network/input_shapes.h"
#include "runtime/smaller_tiles.h"

namespace mf {
namespace {

ElementType feature_type(const Graph& graph, Precision precision, const Device& device) {
  const auto convolves_halves = [&](const Node& node) {
    return std::holds_alternative<op::Conv>(node.op) &&
           graph.value(node.output).type == ElementType::kFloat16;
  };
  const bool is_half =
      precision == Precision::kFp16 ||
      (precision != Precision::kFp32 && std::ranges::any_of(graph.nodes(), convolves_halves));
  return is_half && device.info().has_fp16 ? ElementType::kFloat16 : ElementType::kFloat32;
}

bool has_memory(const GivenTensor& tensor) {
  return tensor.memory.host != nullptr || tensor.memory.buffer || tensor.port.bytes() == 0;
}

std::vector<std::byte> read_elements(const GivenTensor& tensor) {
  std::vector<std::byte> bytes(tensor.port.bytes());
  if (tensor.memory.buffer) {
    tensor.memory.buffer->read(tensor.memory.offset, bytes);
  } else if (!bytes.empty()) {
    std::copy_n(tensor.memory.host + tensor.memory.offset, bytes.size(), bytes.begin());
  }
  return bytes;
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

uint64_t Port::bytes() const {
  return checked_product(element_count(shape), static_cast<int64_t>(size_of(type)), Fault::kInvalidArgument);
}

Network::Network(const std::shared_ptr<Device>& device, const Model& model, const NetworkSettings& settings)
    : device_(device) {
  auto plan = std::make_shared<Plan>();
  {
    const Graph graph = lower(model, settings);
    *plan = plan_steps(graph, device->target(feature_type(graph, settings.steps.precision, *device)),
                       settings.steps);
  }
  plan_smaller_tiles(*plan, {}, settings.memory_halvings);
  plan_ = plan;
  runner_ = device->create_runner(plan);
  steps_ = profile_steps(*plan, *runner_);
  step_seconds_.resize(steps_.size());
  spares_.resize(outputs_.size());
}

Graph Network::lower(const Model& model, const NetworkSettings& settings) {
  refuse_unsupported(model);
  inputs_ = fix_inputs(model, settings);
  const std::vector<const GivenTensor*> examples = match_by_name(inputs_, settings.examples, "input");
  Graph graph;
  std::vector<ValueId> operands;
  fixed_.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Port& port = inputs_[i];
    if (!model.inputs[i].is_fixed) {
      std::ignore = port.bytes();  // Refuses a size that overflows.
      operands.push_back(graph.add_input(port.name, ValueKind::kTensor, port.shape, port.type));
      continue;
    }
    if (examples[i] == nullptr || !has_memory(*examples[i])) {
      fail(Fault::kInvalidArgument, "the input '", port.name,
           "' decides a shape, so its elements are needed when the runner is made");
    }
    fixed_[i] = std::make_shared<const Tensor>(port.type, port.shape, read_elements(*examples[i]));
    operands.push_back(graph.add_constant(port.name, fixed_[i]));
  }
  const std::vector<ValueId> results = lower_model(model, graph, operands);
  for (size_t i = 0; i < results.size(); ++i) {
    // A file may list one output twice.
    if (std::ranges::count(outputs_, model.outputs[i], &Port::name) != 0) continue;
    outputs_.push_back({model.outputs[i], graph.value(results[i]).type, graph.value(results[i]).shape});
    graph.add_output(results[i]);
  }
  return graph;
}

std::vector<Binding> Network::bind(const NetworkJob& job) {
  std::vector<Binding> bindings;
  const std::vector<const GivenTensor*> inputs = match_by_name(inputs_, job.inputs, "input");
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = inputs_[i].name;
    if (inputs[i] == nullptr && fixed_[i]) continue;
    if (inputs[i] == nullptr) fail(Fault::kInvalidArgument, "the input '", name, "' is missing");
    check_fits(*inputs[i], inputs_[i], "input");
    if (!fixed_[i]) {
      bindings.push_back({.tensor = inputs[i]->memory});
    } else if (read_elements(*inputs[i]) != fixed_[i]->bytes) {
      fail(Fault::kInvalidArgument, "the input '", name,
           "' is fixed, and differs from what the runner was made for");
    }
  }
  const std::vector<const GivenTensor*> outputs = match_by_name(outputs_, job.outputs, "output");
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != nullptr) {
      check_fits(*outputs[i], outputs_[i], "output");
    } else if (!spares_[i]) {
      spares_[i] = device_->create_buffer(std::max<uint64_t>(outputs_[i].bytes(), 1));
    }
    bindings.push_back(
        {.tensor = outputs[i] != nullptr ? outputs[i]->memory : TensorMemory{.buffer = spares_[i]}});
  }
  check_overlaps(job);
  return bindings;
}

RunReport Network::run(const NetworkJob& job) {
  return run_with_progress(*runner_, bind(job), job.keep_going,
                           job.profile ? std::span(step_seconds_) : std::span<double>());
}

}  // namespace mf
