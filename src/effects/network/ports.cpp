#include "effects/network/ports.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "effects/network/input_shapes.h"
#include "import/lowering.h"

namespace mf {

uint64_t Port::bytes() const {
  return checked_product(element_count(shape), static_cast<int64_t>(size_of(type)), Fault::kInvalidArgument);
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

Graph lower_network(const Model& model, const NetworkSettings& settings, Ports& ports) {
  refuse_unsupported(model);
  ports.inputs = fix_inputs(model, settings);
  const std::vector<const GivenTensor*> examples = match_by_name(ports.inputs, settings.examples, "input");
  Graph graph;
  std::vector<ValueId> operands;
  ports.fixed.resize(ports.inputs.size());
  for (size_t i = 0; i < ports.inputs.size(); ++i) {
    const Port& port = ports.inputs[i];
    if (!model.inputs[i].is_fixed) {
      std::ignore = port.bytes();  // Refuses a size that overflows.
      operands.push_back(graph.add_input(port.name, ValueKind::kTensor, port.shape, port.type));
      continue;
    }
    if (examples[i] == nullptr || !has_memory(*examples[i])) {
      fail(Fault::kInvalidArgument, "the input '", port.name,
           "' decides a shape, so its elements are needed when the runner is made");
    }
    ports.fixed[i] = std::make_shared<const Tensor>(port.type, port.shape, read_elements(*examples[i]));
    operands.push_back(graph.add_constant(port.name, ports.fixed[i]));
  }
  const std::vector<ValueId> results = lower_model(model, graph, operands);
  for (size_t i = 0; i < results.size(); ++i) {
    // A file may list one output twice.
    if (std::ranges::count(ports.outputs, model.outputs[i], &Port::name) != 0) continue;
    ports.outputs.push_back({model.outputs[i], graph.value(results[i]).type, graph.value(results[i]).shape});
    graph.add_output(results[i]);
  }
  return graph;
}

}  // namespace mf
