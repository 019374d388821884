#include "effects/network/input_shapes.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace mf {
namespace {

using Dimensions = std::map<std::string, int64_t>;

std::string extent_name(const ModelInput& input, size_t axis) {
  return axis < input.extent_names.size() ? input.extent_names[axis] : "";
}

std::string declared_shape(const ModelInput& input) {
  std::string result = "[";
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const std::string name = extent_name(input, axis);
    result += (axis > 0 ? ", " : "") + (input.shape[axis] != kFreeExtent ? std::to_string(input.shape[axis])
                                        : name.empty()                   ? "?"
                                                                         : name);
  }
  return result + "]";
}

void learn_from(const ModelInput& input, const Port& example, Dimensions& dimensions) {
  const auto fits = [](int64_t wanted, int64_t extent) { return wanted == kFreeExtent || wanted == extent; };
  if (example.type != input.type ||
      (input.has_rank && !std::ranges::equal(input.shape, example.shape, fits))) {
    fail(Fault::kInvalidArgument, "the input '", input.name, "' is ", to_string(input.type), " ",
         declared_shape(input), ", but is given ", to_string(example.type), " ", to_string(example.shape));
  }
  for (size_t axis = 0; axis < input.shape.size(); ++axis) {
    const std::string name = extent_name(input, axis);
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
    const std::string name = extent_name(input, axis);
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

}  // namespace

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

}  // namespace mf
