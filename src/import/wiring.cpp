#include "import/model.h"

#include <algorithm>
#include <queue>
#include <set>

#include "import/lowering/table.h"

namespace mf {
namespace {

// A list of sizes or indices is far smaller, and the smallest picture larger.
constexpr int64_t kMostFixedElements = 1024;

bool is_bulk_data(const ModelInput& input) {
  if (!input.has_rank) return is_float(input.type);
  double count = 1;
  for (const int64_t extent : input.shape) {
    if (extent == kFreeExtent && input.shape.size() > 2) return true;
    count *= static_cast<double>(std::max<int64_t>(extent, 1));
  }
  return count > kMostFixedElements;
}

char role_of(const ModelNode& node, size_t input) {
  const lowering::OperatorRow* row = lowering::find_operator(node.operation);
  return row != nullptr ? row->input_role(input) : 'x';
}

// From each value that is computed from the elements of some inputs, to the name of one of those inputs.
using Sources = std::map<std::string, std::string>;

Sources with_results(const Model& model, Sources sources) {
  for (const ModelNode& node : model.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto source = sources.find(node.inputs[i]);
      if (source == sources.end() || role_of(node, i) == 's') continue;
      for (const std::string& output : node.outputs) {
        if (!output.empty()) sources.emplace(output, source->second);
      }
    }
  }
  return sources;
}

Sources results_of_inputs(const Model& model, bool only_bulk_data) {
  Sources inputs;
  for (const ModelInput& input : model.inputs) {
    if (!only_bulk_data || is_bulk_data(input)) inputs[input.name] = input.name;
  }
  return with_results(model, std::move(inputs));
}

void mark_shapes_from_bulk_data(Model& model, const Sources& sources) {
  for (ModelNode& node : model.nodes) {
    for (size_t i = 0; i < node.inputs.size() && node.lack.empty(); ++i) {
      const auto source = sources.find(node.inputs[i]);
      if (source != sources.end() && role_of(node, i) == 'c')
        node.lack = text("input ", i, " must be constant, but is computed from '", source->second, "'");
    }
  }
}

// What is selected from an input, such as a detector's boxes, is data however small that input is.
Sources with_selections(const Model& model, Sources bulk_data) {
  const Sources given = results_of_inputs(model, false);
  for (const ModelNode& node : model.nodes) {
    const lowering::OperatorRow* row = lowering::find_operator(node.operation);
    if (row == nullptr || row->lower != nullptr) continue;
    for (const std::string& output : node.outputs) {
      if (const auto source = given.find(output); source != given.end()) bulk_data.insert(*source);
    }
  }
  return with_results(model, std::move(bulk_data));
}

// A loop that tests floats ends by its data, however small they are. Only integers, such as a count, are
// fixed.
Sources with_floats(const Model& model, Sources data) {
  for (const ModelInput& input : model.inputs) {
    if (is_float(input.type)) data[input.name] = input.name;
  }
  return with_results(model, std::move(data));
}

bool is_loop_condition(const ModelNode& node, size_t input) {
  return node.operation == "Loop" &&
         (input == loop_inputs::kFirstCondition || input == loop_inputs::kNextCondition);
}

}  // namespace

void sort_nodes(Model& model) {
  constexpr size_t kGiven = SIZE_MAX;
  std::map<std::string, size_t> writers;
  const auto define = [&](const std::string& name, size_t writer) {
    require(writers.emplace(name, writer).second, "the name '", name, "' is defined twice");
  };
  const auto writer_of = [&](const std::string& name) {
    const auto found = writers.find(name);
    require(found != writers.end(), "nothing is named '", name, "'");
    return found->second;
  };
  std::vector<ModelNode>& nodes = model.nodes;
  for (const ModelInput& input : model.inputs) define(input.name, kGiven);
  for (const auto& [name, tensor] : model.weights) define(name, kGiven);
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].outputs) {
      if (!name.empty()) define(name, i);
    }
  }
  for (const std::string& name : model.outputs) writer_of(name);

  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> awaited(nodes.size());
  // The earliest first, so that a sorted list stays as it is.
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t i = 0; i < nodes.size(); ++i) {
    const auto await = [&](const std::string& name) {
      if (name.empty() || writer_of(name) == kGiven) return;
      readers[writer_of(name)].push_back(i);
      ++awaited[i];
    };
    std::ranges::for_each(nodes[i].inputs, await);
    await(nodes[i].guard);
    if (awaited[i] == 0) ready.push(i);
  }
  std::vector<ModelNode> sorted;
  while (!ready.empty()) {
    const size_t next = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[next]));
    for (const size_t reader : readers[next]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  for (size_t i = 0; i < nodes.size(); ++i)
    require(awaited[i] == 0, "the nodes form a cycle, which a ", nodes[i].operation, " depends on");
  nodes = std::move(sorted);
}

void drop_unused(Model& model) {
  std::set<std::string> used(model.outputs.begin(), model.outputs.end());
  std::vector<ModelNode> kept;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    for (std::string& name : node->outputs) {
      if (!used.contains(name)) name.clear();
    }
    if (std::ranges::all_of(node->outputs, &std::string::empty)) continue;
    used.insert(node->inputs.begin(), node->inputs.end());
    used.insert(node->guard);
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  model.nodes = std::move(kept);
  std::erase_if(model.weights, [&](const auto& weight) { return !used.contains(weight.first); });
}

void find_fixed_inputs(Model& model) {
  const Sources bulk_data = results_of_inputs(model, true);
  mark_shapes_from_bulk_data(model, bulk_data);
  const Sources data = with_selections(model, bulk_data);
  const bool has_loop =
      std::ranges::any_of(model.nodes, [](const ModelNode& node) { return node.operation == "Loop"; });
  const Sources tested_data = has_loop ? with_floats(model, data) : Sources();
  std::set<std::string> fixed;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    const bool is_fixed =
        std::ranges::any_of(node->outputs, [&](const std::string& name) { return fixed.contains(name); });
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const char role = role_of(*node, i);
      const std::string& name = node->inputs[i];
      const bool decides_shape = role == 'c' || (role == 'v' && !data.contains(name)) ||
                                 (is_loop_condition(*node, i) && !tested_data.contains(name));
      if (!name.empty() && (decides_shape || (is_fixed && role != 's'))) fixed.insert(name);
    }
  }
  for (ModelInput& input : model.inputs) input.is_fixed = fixed.contains(input.name) && !is_bulk_data(input);
}

}  // namespace mf
