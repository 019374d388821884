#include "effects/network/ports.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "import/lowering.h"

namespace mf {
namespace {

using Dimensions = std::map<std::string, int64_t>;

std::string declared_shape(const ModelInput& input) {
  std::string result = "[";
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const std::string& name = input.extent_names[axis];
    result += (axis > 0 ? ", " : "") + (input.shape[axis] != kFreeExtent ? std::to_string(input.shape[axis])
                                        : name.empty()                   ? "?"
                                                                         : name);
  }
  return result + "]";
}

void learn_from(const ModelInput& input, const Port& example, Dimensions& dimensions) {
  if (example.type != input.type || !input.accepts(example.shape)) {
    fail(Fault::kInvalidArgument, "the input '", input.name, "' is ", to_string(input.type), " ",
         declared_shape(input), ", but is given ", to_string(example.type), " ", to_string(example.shape));
  }
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const std::string& name = input.extent_names[axis];
    if (name.empty()) continue;
    const int64_t known = dimensions.emplace(name, example.shape[axis]).first->second;
    if (known != example.shape[axis]) {
      fail(Fault::kInvalidArgument, "the dimension '", name, "' is ", known, ", but ", example.shape[axis],
           " in the input '", input.name, "'");
    }
  }
}

Shape shape_by_names(const ModelInput& input, const Dimensions& dimensions) {
  if (!input.has_rank)
    fail(Fault::kInvalidArgument, "the input '", input.name,
         "' has no declared shape, so it needs an example");
  Shape shape = input.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != kFreeExtent) continue;
    const std::string& name = input.extent_names[axis];
    shape[axis] = dimensions.contains(name) ? dimensions.at(name)
                  : axis == 0               ? input.default_batch
                                            : kFreeExtent;
    if (shape[axis] == kFreeExtent) {
      fail(Fault::kInvalidArgument, "the input '", input.name, "' is ", declared_shape(input), ", and ",
           name.empty() ? text("axis ", axis) : "the dimension '" + name + "'", " has not been fixed");
    }
  }
  return shape;
}

// The model's inputs with every extent fixed, from named dimensions and examples. Fails, naming the input or
// the dimension, on one that is left free, contradicted or unknown.
std::vector<Port> fix_inputs(const Model& model, const NetworkSettings& settings) {
  for (const auto& [name, extent] : settings.dimensions) {
    const auto has_it = [&](const ModelInput& input) {
      return std::ranges::count(input.extent_names, name) != 0;
    };
    if (name.empty() || std::ranges::none_of(model.inputs, has_it))
      fail(Fault::kInvalidArgument, "no input has a dimension named '", name, "'");
    if (extent < 0) fail(Fault::kInvalidArgument, "the dimension '", name, "' cannot be ", extent);
  }
  std::vector<Port> ports;
  ports.reserve(model.inputs.size());
  for (const ModelInput& input : model.inputs) ports.push_back({input.name, input.type});
  const std::vector<const GivenTensor*> examples = match_by_name(ports, settings.examples, "input");
  Dimensions dimensions = settings.dimensions;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (examples[i] != nullptr) learn_from(model.inputs[i], examples[i]->port, dimensions);
  }
  for (size_t i = 0; i < ports.size(); ++i)
    ports[i].shape =
        examples[i] != nullptr ? examples[i]->port.shape : shape_by_names(model.inputs[i], dimensions);
  return ports;
}

}  // namespace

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
  const std::vector<LoweredOutput> results = lower_model(model, graph, operands);
  for (size_t i = 0; i < results.size(); ++i) {
    // A file may list one output twice.
    if (std::ranges::count(ports.outputs, model.outputs[i], &Port::name) != 0) continue;
    ports.outputs.push_back(
        {model.outputs[i], graph.value(results[i].value).type, graph.value(results[i].value).shape});
    graph.add_output(results[i].value);
  }
  return graph;
}

std::vector<const GivenTensor*> match_by_name(const std::vector<Port>& ports,
                                              const std::vector<GivenTensor>& given, const char* role) {
  std::vector<const GivenTensor*> matches(ports.size());
  for (const GivenTensor& tensor : given) {
    const auto port = std::ranges::find(ports, tensor.port.name, &Port::name);
    if (port == ports.end()) {
      std::string names;
      for (const Port& known : ports) names += (names.empty() ? "'" : ", '") + known.name + "'";
      fail(Fault::kInvalidArgument, "the model has no ", role, " '", tensor.port.name, "'; it has ",
           names.empty() ? "none" : names);
    }
    if (std::exchange(matches[port - ports.begin()], &tensor) != nullptr)
      fail(Fault::kInvalidArgument, "the ", role, " '", tensor.port.name, "' is given twice");
  }
  return matches;
}

}  // namespace mf
