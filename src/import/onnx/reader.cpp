#include "import/formats.h"

#include <cstring>
#include <set>

#include "import/limits.h"
#include "import/onnx/tensors.h"

namespace mf {
namespace {

using namespace onnx;
using Names = std::vector<std::string>;
using Attributes = std::map<std::string, Bytes>;

// Field numbers, from onnx.proto.
enum ModelField : uint64_t { kGraph = 7, kOpsets = 8, kFunctions = 25 };
enum GraphField : uint64_t { kNodes = 1, kWeights = 5, kInputs = 11, kOutputs = 12, kSparseWeights = 15 };
enum NodeField : uint64_t { kReads = 1, kWrites = 2, kType = 4, kAttributes = 5, kDomain = 7, kOverload = 8 };
enum FunctionField : uint64_t {
  kFunctionName = 1,
  kParameters = 4,
  kResults = 5,
  kBody = 7,
  kFunctionDomain = 10,
  kDefaults = 11,
  kFunctionOverload = 13,
};
enum AttributeField : uint64_t {
  kKey = 1,
  kFloat = 2,
  kInt = 3,
  kText = 4,
  kTensor = 5,
  kSubgraph = 6,
  kFloats = 7,
  kInts = 8,
  kTexts = 9,
  kKind = 20,
  kReference = 21,
};
enum AttributeKind : int64_t { kOneFloat = 1, kOneInt = 2 };

constexpr size_t kMostAttributes = 256;  // No operator has 30.

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& name) {
  return is_standard(domain) ? name : domain + "." + name;
}

// The names and attributes that a graph, a branch or the body of a loop or a function sees.
struct Scope {
  const Scope* outer = nullptr;  // A branch or a loop also sees the names around it.
  std::string prefix;
  std::map<std::string, std::string> names;
  Attributes arguments;
  std::string guard;
  std::string loop;
  int depth = 0;

  [[nodiscard]] std::string find(const std::string& name) const {
    if (const auto found = names.find(name); found != names.end()) return found->second;
    return outer != nullptr ? outer->find(name) : name.empty() ? "" : prefix + name;
  }
  std::string define(const std::string& name) {
    if (name.empty() || prefix.empty()) return name;
    return names[name] = prefix + name;
  }
};

class Reader {
 public:
  Reader(Bytes file, const std::filesystem::path& path)
      : file_(file),
        external_(path),
        budget_(kMaxSharing * file.size() + kMaxNodes * kTypicalNodeBytes,
                "written out, its functions are far larger than the file", Fault::kUnsupported) {}

  Model read() && {
    const auto graph = find_field(file_, kGraph);
    if (!graph) fail(Fault::kInvalidModel, "truncated, or not an ONNX model: it holds no graph");
    read_opset();
    for (const Bytes function : find_messages(file_, kFunctions, kMaxNodes, "functions")) {
      functions_[{qualified(find_name(function, kFunctionDomain), find_name(function, kFunctionName)),
                  find_name(function, kFunctionOverload)}] = function;
    }
    Scope scope;
    read_graph(graph->bytes(), scope);
    read_ports(graph->bytes());
    mark_lacks();
    return std::move(model_);
  }

 private:
  static constexpr uint64_t kTypicalNodeBytes = 256;

  void read_opset() {
    int64_t version = 0;
    for (const Bytes entry : find_messages(file_, kOpsets, kMaxNodes, "opsets")) {
      if (is_standard(find_name(entry, 1))) version = std::max(version, find_integer(entry, 2));
    }
    if (!find_field(file_, kOpsets)) fail(Fault::kInvalidModel, "truncated or damaged: it names no opset");
    if (version > INT16_MAX) fail(Fault::kInvalidModel, "there is no opset ", version);
    if (version > 0) model_.opset = static_cast<int>(version);
  }

  Scope inner_scope(const Scope& caller, const std::string& name) {
    if (caller.depth == kMaxNesting)
      fail(Fault::kUnsupported, "branches, loops and functions nest deeper than the limit of ", kMaxNesting);
    return {.prefix = text(name, "#", ++scope_count_, "/"),
            .guard = caller.guard,
            .loop = caller.loop,
            .depth = caller.depth + 1};
  }

  Scope subgraph_scope(const Scope& outer, const std::string& name, Bytes graph) {
    // Each level of subgraphs reads the bytes of those within it again, but only to skip them.
    budget_.spend(graph.size() / kMaxNesting + kTypicalNodeBytes);
    Scope scope = inner_scope(outer, name);
    scope.outer = &outer;
    for (const auto& argument : outer.arguments) budget_.spend(argument.first.size() + sizeof(argument));
    scope.arguments = outer.arguments;
    return scope;
  }

  Names read_subgraph(Bytes graph, Scope& scope) {
    read_graph(graph, scope);
    Names outputs;
    for (const Bytes output : find_messages(graph, kOutputs, kMaxNodes, "outputs"))
      budget_.spend(outputs.emplace_back(scope.find(find_name(output, 1))).size() + sizeof(std::string));
    return outputs;
  }

  void add_node(ModelNode node, const Scope& scope) {
    check_room(model_.nodes.size(), kMaxNodes, "nodes");
    node.guard = scope.guard;
    node.loop = scope.loop;
    budget_.spend(node.guard.size() + node.loop.size());
    model_.nodes.push_back(std::move(node));
  }

  void add_weight(const std::string& name, Bytes message) {
    check_room(model_.weights.size(), kMaxNodes, "weights");
    const FileTensor read =
        naming_failures("the tensor '" + name + "'", [&] { return read_tensor(message, external_); });
    if (!model_.weights.emplace(name, read.tensor).second)
      fail(Fault::kInvalidModel, "the name '", name, "' is defined twice");
    if (!exact_type(read.stored)) inexact_[name] = read.stored;
  }

  void read_graph(Bytes graph, Scope& scope) {
    const std::vector<Bytes> nodes = find_messages(graph, kNodes, kMaxNodes, "nodes");
    for (const Bytes tensor : find_messages(graph, kWeights, kMaxNodes, "weights")) {
      budget_.spend(tensor.size());
      add_weight(scope.define(tensor_name(tensor)), tensor);
    }
    for (const Bytes sparse : find_messages(graph, kSparseWeights, kMaxNodes, "weights")) {
      budget_.spend(sparse.size() + kTypicalNodeBytes);
      check_room(model_.weights.size(), kMaxNodes, "weights");
      const std::string name = scope.define(tensor_name(find_message(sparse, 1)));
      model_.weights.emplace(name, std::make_shared<const Tensor>(Tensor{.shape = {0}}));
      lacks_[name] = "sparse weights";
    }
    for (const Bytes node : nodes) read_node(node, scope);
  }

  Names read_names(Bytes message, uint64_t number) {
    Names names;
    for (const Bytes name : find_messages(message, number, kMaxNodes, "names in a list"))
      names.push_back(checked_name(text_of(name)));
    budget_.spend(names.size() * sizeof(std::string));
    return names;
  }

  static Attributes find_attributes(Bytes node, const Scope& scope) {
    Attributes attributes;
    for (const Bytes attribute : find_messages(node, kAttributes, kMostAttributes, "attributes on a node")) {
      const std::string reference = find_name(attribute, kReference);
      if (!reference.empty() && !scope.arguments.contains(reference)) continue;
      attributes[find_name(attribute, kKey)] = reference.empty() ? attribute : scope.arguments.at(reference);
    }
    return attributes;
  }

  void read_node(Bytes message, Scope& scope) {
    ModelNode node{qualified(find_name(message, kDomain), find_name(message, kType)),
                   read_names(message, kReads), read_names(message, kWrites)};
    if (node.operation.empty()) fail(Fault::kInvalidModel, "a node has no operator");
    for (std::string& name : node.inputs) budget_.spend((name = scope.find(name)).size());
    for (std::string& name : node.outputs) budget_.spend((name = scope.define(name)).size());
    const Attributes attributes = find_attributes(message, scope);
    if (node.operation == "If") return read_branches(std::move(node), attributes, scope);
    if (node.operation == "Loop") return read_loop(std::move(node), attributes, scope);
    budget_.spend(message.size());
    if (const auto found = functions_.find({node.operation, find_name(message, kOverload)});
        found != functions_.end())
      return read_call(node, attributes, found->second, scope);
    for (const auto& [key, attribute] : attributes) {
      if (!scope.arguments.empty()) budget_.spend(attribute.size());
      if (node.operation == "Constant" && key == "value" && node.outputs.size() == 1)
        return add_weight(node.outputs[0], find_message(attribute, kTensor));
      node.attributes[key] = naming_failures(text(node.operation, "'s attribute '", key, "'"),
                                             [&] { return read_attribute(attribute, node.lack); });
    }
    add_node(std::move(node), scope);
  }

  // A list of texts becomes one, with a space after each.
  Attribute read_attribute(Bytes message, std::string& lack) {
    std::vector<int64_t> ints;
    std::vector<float> floats;
    std::string words;
    const int64_t kind = find_integer(message, kKind);
    while (const auto field = Field::take(message)) {
      const uint64_t number = field->number();
      if (number == kInt || number == kInts) field->append_integers(ints, kMaxTensorElements, "elements");
      if (number == kText) return std::string(text_of(field->bytes()));
      if (number == kTexts) words.append(text_of(field->bytes())).push_back(' ');
      if (number == kTensor) {
        const FileTensor read = read_tensor(field->bytes(), external_);
        if (!is_computable(read.stored)) lack = to_string(read.stored) + " values";
        return read.tensor;
      }
      if (number != kFloat && number != kFloats) continue;
      for (Bytes rest = field->fixed_elements(sizeof(float)); !rest.empty();
           rest = rest.subspan(sizeof(float)))
        std::memcpy(&floats.emplace_back(), rest.data(), sizeof(float));
    }
    if (!words.empty()) return words;
    // Writers that follow proto3 leave out a number that is 0.
    if (ints.empty() && floats.empty() && (kind == kOneFloat || kind == kOneInt)) ints = {0};
    return floats.empty() ? Attribute(std::move(ints)) : Attribute(std::move(floats));
  }

  // Lowering makes only the nodes whose guard is true.
  void read_branches(ModelNode choice, const Attributes& attributes, const Scope& scope) {
    if (choice.inputs.size() != 1) fail(Fault::kInvalidModel, "an If must have one input");
    for (const auto& [key, test] : {std::pair{"then_branch", "Identity"}, {"else_branch", "Not"}}) {
      if (!attributes.contains(key)) fail(Fault::kInvalidModel, "an If has no '", key, "'");
      const Bytes graph = find_message(attributes.at(key), kSubgraph);
      Scope branch = subgraph_scope(scope, key, graph);
      branch.guard = branch.prefix;
      add_node({test, {choice.inputs[0]}, {branch.guard}}, scope);
      std::ranges::move(read_subgraph(graph, branch), std::back_inserter(choice.inputs));
    }
    add_node(std::move(choice), scope);
  }

  // The inputs of a Loop's body, without the weights that older files list among them.
  static std::vector<ModelInput> read_parameters(Bytes body) {
    std::set<std::string> weights;
    for (const Bytes tensor : find_messages(body, kWeights, kMaxNodes, "weights"))
      weights.insert(tensor_name(tensor));
    std::vector<ModelInput> parameters;
    for (const Bytes message : find_messages(body, kInputs, kMaxNodes, "inputs")) {
      ModelInput declared = read_declaration(message).port;
      if (!weights.contains(declared.name)) parameters.push_back(std::move(declared));
    }
    return parameters;
  }

  // Leaves the inputs as loop_inputs describes them.
  void read_loop(ModelNode loop, const Attributes& attributes, const Scope& scope) {
    using namespace loop_inputs;
    if (!attributes.contains("body")) fail(Fault::kInvalidModel, "a Loop has no 'body'");
    const Bytes graph = find_message(attributes.at("body"), kSubgraph);
    const std::vector<ModelInput> parameters = read_parameters(graph);
    Names given = std::move(loop.inputs);
    given.resize(std::max<size_t>(given.size(), 2));
    if (parameters.size() != given.size())
      fail(Fault::kInvalidModel, "a Loop has ", given.size(), " inputs, but its body ", parameters.size());
    Scope body = subgraph_scope(scope, "body", graph);
    loop.inputs = {given[0], given[1], "", ""};
    for (size_t i = 0; i < parameters.size(); ++i) {
      const ModelInput& declared = parameters[i];
      const std::string name = body.define(declared.name);
      if (name.empty()) fail(Fault::kInvalidModel, "an input of a Loop's body has no name");
      budget_.spend(name.size() + kTypicalNodeBytes);
      if (i >= 2) {
        add_node({"Identity", {given[i]}, {loop.inputs.emplace_back(name)}}, scope);
        continue;
      }
      // The iteration number, and the condition, which is true whenever the body counts.
      const Tensor first =
          Tensor::from_integers(Shape(declared.shape.empty() ? 0 : 1, 1), {static_cast<int64_t>(i)},
                                i == 0 ? ElementType::kInt64 : ElementType::kBool);
      add_node({"Constant", {}, {name}, {{"value", std::make_shared<const Tensor>(first)}}}, scope);
      if (i == 0) body.loop = loop.inputs[kIteration] = name;
    }
    const Names results = read_subgraph(graph, body);
    if (results.size() + 1 < parameters.size() || results.size() <= loop.outputs.size())
      fail(Fault::kInvalidModel, "the body of a Loop has too few outputs");
    loop.inputs[kNextCondition] = results[0];
    loop.inputs.insert(loop.inputs.end(), results.begin() + 1, results.end());
    loop.outputs.resize(results.size() - 1);
    add_node(std::move(loop), scope);
  }

  void read_call(const ModelNode& call, const Attributes& attributes, Bytes function, const Scope& scope) {
    budget_.spend(function.size() / kMaxNesting + kTypicalNodeBytes);
    Scope body = inner_scope(scope, find_name(function, kFunctionName));
    body.arguments = attributes;
    for (const Bytes fallback :
         find_messages(function, kDefaults, kMostAttributes, "attributes on a function"))
      body.arguments.emplace(find_name(fallback, kKey), fallback);
    const Names parameters = read_names(function, kParameters);
    const Names results = read_names(function, kResults);
    if (call.inputs.size() > parameters.size() || call.outputs.size() > results.size())
      fail(Fault::kInvalidModel, "a call of '", call.operation, "' has too many inputs or outputs");
    for (size_t i = 0; i < parameters.size(); ++i)
      body.names[parameters[i]] = i < call.inputs.size() ? call.inputs[i] : "";
    for (const Bytes node : find_messages(function, kBody, kMaxNodes, "nodes")) read_node(node, body);
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i].empty()) continue;
      const std::string result = body.find(results[i]);
      budget_.spend(result.size());
      add_node({"Identity", {result}, {call.outputs[i]}}, scope);
    }
  }

  void read_ports(Bytes graph) {
    for (const Bytes message : find_messages(graph, kInputs, kMaxNodes, "inputs")) {
      auto [port, lack] = read_declaration(message);
      // Older files list their weights among the inputs.
      if (model_.weights.contains(port.name)) continue;
      if (!lack.empty()) lacks_[port.name] = text("the input '", port.name, "' is ", lack);
      model_.inputs.push_back(std::move(port));
    }
    for (const Bytes message : find_messages(graph, kOutputs, kMaxNodes, "outputs")) {
      auto [port, lack] = read_declaration(message);
      if (!lack.empty()) lacks_[port.name] = text("the output '", port.name, "' is ", lack);
      model_.outputs.push_back(port.name);
      model_.declared_outputs.push_back(std::move(port));
    }
  }

  static bool is_computable(StoredType type) {
    return exact_type(type) || held_type(type) == ElementType::kFloat32;
  }

  // Widened integers would neither wrap around nor saturate as they should, so only conversions read them.
  void check_weight(ModelNode& node, size_t index, StoredType type) {
    if (is_computable(type)) return;
    if (held_type(type) && node.operation.ends_with("QuantizeLinear") && index == 2) {
      node.attributes["output_dtype"] = std::vector{static_cast<int64_t>(type)};
    } else if (!held_type(type) ||
               (node.operation != "Cast" && !node.operation.ends_with("DequantizeLinear"))) {
      node.lack = to_string(type) + " values";
    }
  }

  // A value that Midframe cannot hold is a lack of the nodes that touch it.
  void mark_lacks() {
    for (const std::string& name : model_.outputs) {
      if (lacks_.contains(name) && model_.weights.contains(name)) fail(Fault::kUnsupported, lacks_[name]);
    }
    for (const ModelInput& input : model_.inputs) {
      if (lacks_.contains(input.name) && lacks_[input.name].starts_with("the output"))
        fail(Fault::kUnsupported, lacks_[input.name]);
    }
    for (ModelNode& node : model_.nodes) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (const auto found = inexact_.find(node.inputs[i]); found != inexact_.end())
          check_weight(node, i, found->second);
      }
      for (const Names* names : {&node.outputs, &node.inputs}) {
        for (const std::string& name : *names) {
          if (const auto found = lacks_.find(name); found != lacks_.end()) node.lack = found->second;
        }
      }
    }
  }

  Bytes file_;
  ExternalData external_;
  Budget budget_;  // Functions that call each other could make any amount of work from a small file.
  int scope_count_ = 0;
  Model model_{.format = "onnx"};
  std::map<std::pair<std::string, std::string>, Bytes> functions_;  // By name and overload.
  std::map<std::string, StoredType> inexact_;
  std::map<std::string, std::string> lacks_;
};

}  // namespace

void survey_onnx(std::istream& file) {
  walk_messages(file, UINT64_MAX, [&](uint64_t part, uint64_t graph_bytes) {
    if (part != kGraph) return false;
    size_t nodes = 0;
    size_t weights = 0;
    walk_messages(file, graph_bytes, [&](uint64_t number, uint64_t /*bytes*/) {
      if (number == kNodes) check_room(nodes++, kMaxNodes, "nodes");
      if (number == kWeights) check_room(weights++, kMaxNodes, "weights");
      return false;
    });
    return true;
  });
}

Model read_onnx(std::span<const std::byte> file, const std::filesystem::path& path) {
  return Reader(file, path).read();
}

}  // namespace mf
