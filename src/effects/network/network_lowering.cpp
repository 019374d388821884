// The graph that a model becomes once the shapes of its inputs are fixed.
#include <algorithm>
#include <utility>

#include "base/error.h"
#include "effects/network/overflow.h"
#include "effects/network/ports.h"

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

void check_example(const ModelInput& input, const Port& example) {
  if (example.type != input.type || !input.accepts(example.shape)) {
    fail(Fault::kInvalidArgument, "the input '", input.name, "' is ", to_string(input.type), " ",
         declared_shape(input), ", but is given ", to_string(example.type), " ", to_string(example.shape));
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

std::string unused_name(std::string name, const std::vector<Port>& ports) {
  while (std::ranges::count(ports, name, &Port::name) != 0) name += '_';
  return name;
}

// Fixes every extent of the inputs, from named dimensions, examples and ties. Fails, naming the input or the
// dimension, on one that is left free, contradicted or unknown.
class NetworkLowering {
 public:
  NetworkLowering(const Model& model, const NetworkSettings& settings, Ports& ports)
      : model_(model), settings_(settings), ports_(ports) {}

  Graph run() && {
    for (const ModelInput& input : model_.inputs) ports_.inputs.push_back({input.name, input.type});
    examples_ = match_by_name(ports_.inputs, settings_.examples, "input");
    sort_dimensions();
    check_ties();
    for (size_t i = 0; i < examples_.size(); ++i) learn_from_example(i);
    for (size_t i = 0; i < examples_.size(); ++i) {
      if (!ports_.inputs[i].is_state) fix_input(i);
    }
    try {
      return settings_.ties.empty() ? lower() : lower_with_state();
    } catch (const Error& error) {
      if (disagreement_.empty() || error.fault() == Fault::kUnsupported) throw;
      fail(Fault::kInvalidArgument, disagreement_, " (", error.what(), ")");
    }
  }

 private:
  void sort_dimensions() {
    for (const auto& [name, extent] : settings_.dimensions) {
      const auto has_it = [&](const ModelInput& input) {
        return std::ranges::count(input.extent_names, name) != 0;
      };
      const auto makes_it = [&](const ModelNode& node) {
        return std::ranges::count(node.outputs, name) != 0;
      };
      const bool is_dimension = std::ranges::any_of(model_.inputs, has_it);
      if (name.empty() || (!is_dimension && std::ranges::none_of(model_.nodes, makes_it)))
        fail(Fault::kInvalidArgument, "no input has a dimension named '", name,
             "', and no value has that name");
      if (extent < 0) fail(Fault::kInvalidArgument, "the dimension '", name, "' cannot be ", extent);
      (is_dimension ? dimensions_ : ports_.bounds).emplace(name, extent);
    }
  }

  void check_ties() {
    for (const Tie& tie : settings_.ties) {
      place_of(model_.declared_outputs, tie.output, "output");
      const size_t input = place_of(model_.inputs, tie.input, "input");
      if (std::exchange(ports_.inputs[input].is_state, true))
        fail(Fault::kInvalidArgument, "the input '", tie.input, "' is tied twice");
      if (std::ranges::count(settings_.ties, tie.output, &Tie::output) > 1)
        fail(Fault::kInvalidArgument, "the output '", tie.output, "' is tied twice");
      if (model_.inputs[input].is_fixed)
        fail(Fault::kInvalidArgument, "the input '", tie.input, "' decides a shape, so it cannot be state");
    }
  }

  // Exporters reuse a name such as "height" for other extents, so examples may disagree if the model works.
  void learn_from_example(size_t index) {
    const ModelInput& input = model_.inputs[index];
    if (examples_[index] == nullptr) return;
    const Port& example = examples_[index]->port;
    check_example(input, example);
    for (size_t axis = 0; axis < input.shape.size() && !ports_.inputs[index].is_state; ++axis) {
      const std::string& name = input.extent_names[axis];
      if (name.empty()) continue;
      const int64_t known = dimensions_.emplace(name, example.shape[axis]).first->second;
      if (known == example.shape[axis]) continue;
      const std::string why = text("the dimension '", name, "' is ", known, ", but ", example.shape[axis],
                                   " in the input '", input.name, "'");
      if (settings_.dimensions.contains(name)) fail(Fault::kInvalidArgument, why);
      if (disagreement_.empty()) disagreement_ = why;
    }
  }

  void fix_input(size_t index) {
    const ModelInput& input = model_.inputs[index];
    const GivenTensor* example = examples_[index];
    ports_.inputs[index].shape =
        example != nullptr ? example->port.shape : shape_by_names(input, dimensions_);
    if (input.is_fixed && (example == nullptr || !has_memory(*example))) {
      fail(Fault::kInvalidArgument, "the input '", input.name,
           "' decides a shape, so its elements are needed when the runner is made");
    }
  }

  Graph lower() {
    Graph graph;
    std::vector<ValueId> operands;
    ports_.fixed.resize(ports_.inputs.size());
    for (size_t i = 0; i < ports_.inputs.size(); ++i) {
      const Port& port = ports_.inputs[i];
      std::ignore = port.bytes();  // Refuses a size that overflows.
      if (model_.inputs[i].is_fixed)
        ports_.fixed[i] = std::make_shared<const Tensor>(port.type, port.shape, read_elements(*examples_[i]));
      operands.push_back(ports_.fixed[i]
                             ? graph.add_constant(port.name, ports_.fixed[i])
                             : graph.add_input(port.name, ValueKind::kTensor, port.shape, port.type));
    }
    std::vector<ValueId> outputs =
        list_outputs(graph, lower_model(model_, graph, operands, "", ports_.bounds));
    if (settings_.probed) {
      outputs = {add_probes(graph, outputs, *settings_.probed, ports_.probed_steps)};
      ports_.outputs = {{"sums", ElementType::kFloat32, graph.value(outputs[0]).shape}};
    }
    for (const ValueId id : outputs) graph.add_output(id);
    return graph;
  }

  std::vector<ValueId> list_outputs(const Graph& graph, const LoweredModel& lowered) {
    const std::vector<LoweredOutput>& results = lowered.outputs;
    ports_.complaints = lowered.complaints;
    std::vector<Port>& ports = ports_.outputs = {};
    std::vector<ValueId> values;
    std::vector<const LoweredOutput*> listed;
    for (size_t i = 0; i < results.size(); ++i) {
      // A file may list one output twice.
      if (std::ranges::count(ports, model_.outputs[i], &Port::name) != 0) continue;
      const Value& value = graph.value(values.emplace_back(results[i].value));
      ports.push_back({model_.outputs[i], value.type, value.shape});
      listed.push_back(&results[i]);
    }
    for (size_t i = 0; i < listed.size(); ++i) {
      for (const auto& [axis, count] : listed[i]->lengths) {
        const size_t place =
            std::find(values.begin() + std::ssize(listed), values.end(), count) - values.begin();
        ports[i].lengths.push_back({axis, place});
        if (place != values.size()) continue;
        const std::string name = ports[i].name + ".count" + (listed[i]->lengths.size() > 1 ? text(axis) : "");
        ports.push_back({.name = unused_name(name, ports), .type = ElementType::kInt64, .is_count = true});
        values.push_back(count);
      }
    }
    if (lowered.status >= 0 && !ports.back().is_count) {
      ports.push_back({.name = unused_name("status", ports), .type = ElementType::kInt64, .is_count = true});
      values.push_back(lowered.status);
    }
    return values;
  }

  enum class Guess { kExample, kNames, kOnes };

  [[nodiscard]] Shape guess_shape(size_t index, Guess guess) const {
    const ModelInput& input = model_.inputs[index];
    if (guess == Guess::kExample && examples_[index] != nullptr) return examples_[index]->port.shape;
    Shape shape = input.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const auto named = dimensions_.find(input.extent_names[axis]);
      if (shape[axis] == kFreeExtent)
        shape[axis] = guess != Guess::kOnes && named != dimensions_.end() ? named->second : 1;
    }
    return shape;
  }

  // A model that starts from a state of one element broadcasts it, so its output shows the real shape.
  Graph lower_with_state() {
    std::optional<Error> first_failure;
    std::vector<std::vector<Shape>> tried;
    for (const Guess guess : {Guess::kExample, Guess::kNames, Guess::kOnes}) {
      std::vector<Shape> shapes;
      for (const Tie& tie : settings_.ties) {
        const size_t index = place_of(model_.inputs, tie.input, "input");
        ports_.inputs[index].shape = shapes.emplace_back(guess_shape(index, guess));
      }
      if (std::ranges::count(tried, shapes) != 0) continue;
      tried.push_back(shapes);
      try {
        return lower_until_settled();
      } catch (const Error& error) {
        if (!first_failure) first_failure = error;
      }
    }
    throw Error(*first_failure);
  }

  Graph lower_until_settled() {
    // Each round settles at least one more link of a delay line.
    for (size_t round = 0;; ++round) {
      Graph graph = lower_guess();
      bool is_settled = true;
      ports_.tied.clear();
      for (const Tie& tie : settings_.ties) {
        const size_t from = place_of(ports_.outputs, tie.output, "output");
        const size_t to = place_of(ports_.inputs, tie.input, "input");
        Port& output = ports_.outputs[from];
        Port& input = ports_.inputs[to];
        check_tie(output, to, round > settings_.ties.size());
        is_settled &= std::exchange(input.shape, output.shape) == output.shape;
        output.is_state = true;
        ports_.tied.emplace_back(ports_.binding_of(to), graph.inputs().size() + from);
      }
      if (is_settled) return graph;
    }
  }

  Graph lower_guess() {
    try {
      return lower();
    } catch (const Error& error) {
      std::string guesses;
      for (size_t i = 0; i < ports_.inputs.size(); ++i) {
        const ModelInput& input = model_.inputs[i];
        if (ports_.inputs[i].is_state && input.shape != ports_.inputs[i].shape)
          guesses +=
              text(guesses.empty() ? "'" : ", '", input.name, "' as ", to_string(ports_.inputs[i].shape));
      }
      if (guesses.empty() || error.fault() == Fault::kUnsupported) throw;
      fail(error.fault(), error.what(), "; this is with the state ", guesses,
           ", so give its shape if that is wrong");
    }
  }

  void check_tie(const Port& output, size_t index, bool must_be_settled) const {
    const ModelInput& input = model_.inputs[index];
    const std::string subject =
        text("the output '", output.name, "' cannot feed the input '", input.name, "': ");
    if (!output.lengths.empty()) fail(Fault::kInvalidArgument, subject, "its length depends on the data");
    if (output.type != input.type || !input.accepts(output.shape)) {
      fail(Fault::kInvalidArgument, subject, "it is ", to_string(output.type), " ", to_string(output.shape),
           ", not ", to_string(input.type), " ", declared_shape(input));
    }
    if (must_be_settled && output.shape != ports_.inputs[index].shape)
      fail(Fault::kInvalidArgument, subject, "its shape changes with each run");
  }

  const Model& model_;
  const NetworkSettings& settings_;
  Ports& ports_;
  std::vector<const GivenTensor*> examples_;  // For each input.
  Dimensions dimensions_;
  std::string disagreement_;  // The first between two examples.
};

}  // namespace

Graph lower_network(const Model& model, const NetworkSettings& settings, Ports& ports) {
  refuse_unsupported(model);
  return NetworkLowering(model, settings, ports).run();
}

}  // namespace mf
