#include "import/lowering.h"

#include <algorithm>
#include <set>

#include "import/lowering/table.h"

namespace mf {
namespace {

using namespace lowering;

int64_t allowance_of(const Model& model) {
  return kComputedElements + kComputedElementsPerWeight * static_cast<int64_t>(count_parameters(model));
}

std::string note_of(const OperatorRow& row) {
  std::string numbers;
  for (size_t i = 0; row.inputs[i] != 0; ++i) {
    if (row.inputs[i] == 'c') numbers += text(numbers.empty() ? "" : ", ", i);
  }
  // TOSA's constant inputs are what other formats call attributes.
  if (numbers.empty() || std::string_view(row.name).starts_with("tosa.")) return row.note;
  return text(numbers.size() > 1 ? "inputs " : "input ", numbers, " fixed", *row.note != 0 ? "; " : "",
              row.note);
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

class ModelLowering {
 public:
  ModelLowering(const Model& model, Graph& graph, std::string prefix)
      : model_(model), graph_(graph), prefix_(std::move(prefix)), emitter_(graph, allowance_of(model)) {}

  std::vector<LoweredOutput> run(const Values& inputs) && {
    require(inputs.size() == model_.inputs.size(), "the model has ", model_.inputs.size(),
            " inputs, but is given ", inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      check_input(model_.inputs[i], graph_.value(inputs[i]));
      scope_[model_.inputs[i].name] = inputs[i];
    }
    for (const auto& [name, tensor] : model_.weights)
      scope_[name] = graph_.add_constant(prefix_ + name, tensor);
    for (const ModelNode& node : model_.nodes) {
      const auto named = std::ranges::find_if_not(node.outputs, &std::string::empty);
      require(named != node.outputs.end(), "a ", node.operation, " has no output");
      emitter_.name_values(prefix_ + *named);
      naming_failures(text(node.operation, " '", *named, "'"), [&] {
        if (exists(node)) lower(node);
      });
    }
    std::vector<LoweredOutput> outputs;
    for (size_t i = 0; i < model_.outputs.size(); ++i) outputs.push_back({output(i)});
    return outputs;
  }

 private:
  // A name from a branch that is not taken stands for nothing.
  [[nodiscard]] ValueId find(const std::string& name) const {
    const auto found = scope_.find(name);
    return name.empty() || found == scope_.end() ? kAbsent : found->second;
  }

  bool exists(const ModelNode& node) {
    if (node.guard.empty()) return true;
    const ValueId guard = find(node.guard);
    return guard != kAbsent && emitter_.count(guard) == 1 && emitter_.floats(guard)[0] != 0;
  }

  void lower(const ModelNode& node) {
    const OperatorRow& row = *find_operator(node.operation);
    Values operands;
    for (const std::string& name : node.inputs) {
      require(name.empty() || row.input_role(operands.size()) != 0, "it cannot take ", node.inputs.size(),
              " inputs");
      operands.push_back(find(name));
    }
    const auto first_new = static_cast<ValueId>(graph_.values().size());
    NodeReader reader(node, std::move(operands), model_.opset, emitter_, producers_);
    const ValueId result = row.lower(emitter_, reader);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (reader.wants_output(i)) scope_[node.outputs[i]] = i == 0 ? result : reader.further_output(i);
    }
    if (result >= first_new) producers_.emplace(result, std::move(reader));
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

std::vector<LoweredOutput> lower_model(const Model& model, Graph& graph, const std::vector<ValueId>& inputs,
                                       const std::string& prefix, const Bounds& /*bounds*/) {
  refuse_unsupported(model);
  return ModelLowering(model, graph, prefix).run(inputs);
}

}  // namespace mf
