#include "import/lowering.h"

#include <algorithm>
#include <set>

#include "import/lowering/table.h"
#include "import/lowering/varying/lengths.h"

namespace mf {
namespace {

using namespace lowering;

int64_t allowance_of(const Model& model) {
  return kComputedElements + kComputedElementsPerWeight * static_cast<int64_t>(count_parameters(model));
}

// Such as "inputs 1, 2 fixed".
std::string inputs_with_role(const OperatorRow& row, char role, const char* meaning) {
  std::string numbers;
  for (size_t i = 0; row.inputs[i] != 0; ++i) {
    if (row.inputs[i] == role) numbers += text(numbers.empty() ? "" : ", ", i);
  }
  return numbers.empty() ? "" : text(numbers.size() > 1 ? "inputs " : "input ", numbers, " ", meaning);
}

std::string note_of(const OperatorRow& row) {
  // TOSA's constant inputs are what other formats call attributes.
  if (std::string_view(row.name).starts_with("tosa.")) return row.note;
  std::string note;
  for (const std::string& part : {inputs_with_role(row, 'v', "fixed or computed"),
                                  inputs_with_role(row, 'c', "fixed"), std::string(row.note)})
    note += note.empty() || part.empty() ? part : "; " + part;
  return note;
}

void check_input(const ModelInput& input, const Value& given) {
  require(input.accepts(given.shape), "the input '", input.name, "' is ", to_string(input.shape),
          ", but is given ", to_string(given.shape));
  require(input.type == given.type || (is_float(input.type) && is_float(given.type)), "the input '",
          input.name, "' is ", to_string(input.type), ", but is given ", to_string(given.type));
  // As for a node's result: sums and products of a few extents then stay within 64 bits.
  constexpr int64_t kLargest = int64_t{1} << 48;
  if (element_count(given.shape) > kLargest ||
      std::ranges::any_of(given.shape, [](int64_t n) { return n > kLargest; }))
    fail(Fault::kUnsupported, "the input '", input.name, "' is ", to_string(given.shape),
         ", which is too large");
}

// What lowering a node copies: its names, and the lists and texts among its attributes.
uint64_t bytes_of(const ModelNode& node) {
  uint64_t bytes = 0;
  for (const auto* names : {&node.inputs, &node.outputs}) {
    for (const std::string& name : *names) bytes += sizeof(std::string) + name.size();
  }
  for (const auto& [key, attribute] : node.attributes) {
    if (const auto* ints = std::get_if<Ints>(&attribute)) bytes += ints->size() * sizeof(int64_t);
    if (const auto* floats = std::get_if<Floats>(&attribute)) bytes += floats->size() * sizeof(float);
    if (const auto* word = std::get_if<std::string>(&attribute)) bytes += word->size();
  }
  return bytes;
}

// 512 bytes for each of the most nodes; an exporter's node has some 300.
constexpr uint64_t kMaxUnrolledBytes = 512 * kMaxNodes;

class ModelLowering {
 public:
  ModelLowering(const Model& model, Graph& graph, std::string prefix, const Bounds& bounds)
      : model_(model),
        graph_(graph),
        prefix_(std::move(prefix)),
        emitter_(graph, allowance_of(model)),
        padding_(emitter_),
        lengths_(padding_, bounds) {
    for (const ModelNode& node : model.nodes) {
      bodies_[node.loop].push_back(&node);
      if (!node.guard.empty() && !node.outputs.empty()) outer_guards_[node.outputs[0]] = node.guard;
    }
  }

  LoweredModel run(const Values& inputs) && {
    require(inputs.size() == model_.inputs.size(), "the model has ", model_.inputs.size(),
            " inputs, but is given ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_input(model_.inputs[i], graph_.value(inputs[i]));
      scope_[model_.inputs[i].name] = inputs[i];
    }
    for (const auto& [name, tensor] : model_.weights)
      scope_[name] = graph_.add_constant(prefix_ + name, tensor);
    lower_body("", {});
    Values outputs;
    for (size_t i = 0; i < model_.outputs.size(); ++i) outputs.push_back(output(i));
    return lengths_.finish(model_.outputs, outputs);
  }

 private:
  // A name from a branch that is not taken stands for nothing.
  [[nodiscard]] ValueId find(const std::string& name) const {
    const auto found = scope_.find(name);
    return name.empty() || found == scope_.end() ? kAbsent : found->second;
  }

  // False in a branch that is never taken. The guards that only a run knows are added to `conditions`.
  bool exists(const ModelNode& node, Values& conditions) {
    for (std::string name = node.guard; !name.empty(); name = outer_guards_[name]) {
      const ValueId guard = find(name);
      if (guard == kAbsent || emitter_.count(guard) != 1) return false;
      if (!emitter_.is_known(guard)) {
        conditions.push_back(guard);
      } else if (emitter_.floats(guard)[0] == 0) {
        return false;
      }
    }
    return true;
  }

  // An empty `loop` stands for the nodes outside all loops.
  void lower_body(const std::string& loop, const Values& conditions) {
    for (const ModelNode* node : bodies_[loop]) {
      count_unrolled(1);
      if (!loop.empty()) unrolled_bytes_.spend(bytes_of(*node));
      const auto named = std::ranges::find_if_not(node->outputs, &std::string::empty);
      require(named != node->outputs.end(), "a ", node->operation, " has no output");
      Checks::Subject subject{static_cast<size_t>(node - model_.nodes.data()),
                              text(node->operation, " '", *named, "'"), conditions};
      emitter_.name_values(prefix_ + *named);
      naming_failures(subject.title, [&] {
        for (const std::string& name : node->outputs) scope_.erase(name);
        if (exists(*node, subject.conditions)) lower(*node, subject);
      });
    }
  }

  void count_unrolled(size_t nodes) {
    check_count(unrolled_nodes_ += nodes, kMaxNodes, "nodes, with its loops unrolled,");
  }

  void lower(const ModelNode& node, const Checks::Subject& subject) {
    const OperatorRow& row = *find_operator(node.operation);
    Values operands;
    for (const std::string& name : node.inputs) {
      require(name.empty() || row.input_role(operands.size()) != 0, "it cannot take ", node.inputs.size(),
              " inputs");
      operands.push_back(find(name));
    }
    const auto first_new = static_cast<ValueId>(graph_.values().size());
    padding_.checks.subject = subject;
    NodeReader reader(node, std::move(operands), model_.opset, emitter_, padding_.checks, producers_);
    const Values results =
        lengths_.lower(node, reader, [&](const std::vector<Padded>& parameters, Count runs) {
          return iterate(node, subject, parameters, runs);
        });
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (reader.wants_output(i)) scope_[node.outputs[i]] = results[i];
    }
    if (results[0] >= first_new) producers_.emplace(results[0], std::move(reader));
  }

  // Lowers one iteration of `loop`, as LoopBody describes.
  std::vector<Padded> iterate(const ModelNode& loop, const Checks::Subject& subject,
                              const std::vector<Padded>& parameters, Count runs) {
    using namespace loop_inputs;
    count_unrolled(loop.inputs.size());
    unrolled_bytes_.spend(bytes_of(loop));
    for (size_t i = 0; i < parameters.size(); ++i) {
      scope_[loop.inputs[kIteration + i]] = parameters[i].value;
      lengths_.note(loop.inputs[kIteration + i], parameters[i]);
    }
    Values conditions = subject.conditions;
    if (runs != 1) conditions.push_back(padding_.counts.value(runs));
    lower_body(loop.inputs[kIteration], conditions);

    std::vector<Padded> results;
    const auto add_result = [&](const std::string& result) {
      require(find(result) != kAbsent, "its body gives no '", result, "'");
      results.push_back(lengths_.padded(result, find(result)));
    };
    add_result(loop.inputs[kNextCondition]);
    std::ranges::for_each(std::span(loop.inputs).last(loop.outputs.size()), add_result);
    return results;
  }

  ValueId output(size_t index) {
    const std::string& name = model_.outputs[index];
    const ValueId id = find(name);
    require(id != kAbsent, "nothing is named '", name, "'");
    // Where an operator met both fp16 and fp32, it gave fp32.
    const bool narrows = index < model_.declared_outputs.size() && is_float(emitter_.type(id)) &&
                         model_.declared_outputs[index].type == ElementType::kFloat16;
    emitter_.name_values(prefix_ + name);
    return narrows ? emitter_.cast(id, ElementType::kFloat16) : id;
  }

  const Model& model_;
  Graph& graph_;
  std::string prefix_;
  Emitter emitter_;
  Padding padding_;
  Lengths lengths_;
  std::map<std::string, std::vector<const ModelNode*>> bodies_;  // By ModelNode::loop.
  std::map<std::string, std::string> outer_guards_;              // The guard of the node that gives a value.
  size_t unrolled_nodes_ = 0;
  Budget unrolled_bytes_{kMaxUnrolledBytes, "with its loops unrolled, it is too large", Fault::kUnsupported};
  std::map<std::string, ValueId> scope_;
  Producers producers_;
};

}  // namespace

std::vector<OperatorUse> list_operators(const Model& model) {
  // Enough to act on, and leaves room in a message for the other operators.
  constexpr size_t kMostLacks = 3;
  struct Tally {
    size_t nodes = 0;
    std::set<std::string> lacks;
  };
  std::map<std::string, Tally> tallies;
  for (const ModelNode& node : model.nodes) {
    Tally& tally = tallies[node.operation];
    ++tally.nodes;
    if (find_operator(node.operation) == nullptr) continue;
    for (std::string& lack : lacks_of(node)) {
      if (tally.lacks.size() < kMostLacks) tally.lacks.insert(std::move(lack));
    }
  }
  std::vector<OperatorUse> uses;
  for (const auto& [name, tally] : tallies) {
    const OperatorRow* row = find_operator(name);
    OperatorUse use{name, tally.nodes, row != nullptr && tally.lacks.empty()};
    for (const std::string& lack : tally.lacks) use.note += (use.note.empty() ? "" : "; ") + lack;
    if (use.is_supported) use.note = note_of(*row);
    uses.push_back(std::move(use));
  }
  return uses;
}

const std::vector<OperatorUse>& supported_operators() {
  static const auto list = [] {
    std::vector<OperatorUse> uses;
    for (const auto& [name, row] : all_operators()) uses.push_back({.name = name, .note = note_of(*row)});
    return uses;
  }();
  return list;
}

void refuse_unsupported(const Model& model) {
  std::string names;
  for (const OperatorUse& use : list_operators(model)) {
    if (!use.is_supported)
      names += text(names.empty() ? "" : ", ", use.name, use.note.empty() ? "" : " (" + use.note + ")");
  }
  if (!names.empty()) fail(Fault::kUnsupported, "unsupported operators: ", names);
}

LoweredModel lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                         const std::string& prefix, const Bounds& bounds) {
  refuse_unsupported(model);
  return ModelLowering(model, graph, prefix, bounds).run(inputs);
}

}  // namespace mf
