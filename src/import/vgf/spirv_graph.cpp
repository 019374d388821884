#include "import/vgf/spirv_graph.h"

#include <algorithm>
#include <spirv/unified1/spirv.hpp>
#include <utility>

#include "import/limits.h"
#include "import/stored_type.h"

namespace mf::vgf {
namespace {

constexpr size_t kHeaderWords = 5;
constexpr std::string_view kTosaSet = "TOSA.001000.1";

// By their numbers in that set, so that one which is lacking can be named.
constexpr std::string_view kTosaOperators =
    "ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D TRANSPOSE_CONV2D CLAMP "
    "ERF SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND "
    "LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE ABS "
    "BITWISE_NOT CEIL CLZ COS EXP FLOOR LOG LOGICAL_NOT NEGATE RECIPROCAL RSQRT SIN SELECT EQUAL GREATER "
    "GREATER_EQUAL REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE "
    "REVERSE SLICE TILE TRANSPOSE GATHER SCATTER RESIZE CAST RESCALE ";

std::string tosa_name(uint32_t number) {
  std::string_view rest = kTosaOperators;
  for (uint32_t i = 0; i < number && !rest.empty(); ++i) rest.remove_prefix(rest.find(' ') + 1);
  return rest.empty() ? text("tosa.", number) : text("tosa.", rest.substr(0, rest.find(' ')));
}

// An instruction's operands, taken in order.
class Words {
 public:
  explicit Words(std::span<const uint32_t> words) : rest_(words) {}

  [[nodiscard]] bool empty() const { return rest_.empty(); }
  uint32_t next() {
    if (rest_.empty()) fail(Fault::kInvalidModel, "an instruction is too short");
    const uint32_t word = rest_.front();
    rest_ = rest_.subspan(1);
    return word;
  }
  std::string name() {
    for (std::string result;;) {
      const uint32_t word = next();
      for (int shift = 0; shift < 32; shift += 8) {
        if ((word >> shift & 0xFF) == 0) return result;
        result += static_cast<char>(word >> shift);
      }
    }
  }

 private:
  std::span<const uint32_t> rest_;
};

// A scalar, an array or a tensor. Integers are signed, whatever they declare.
struct Type {
  StoredType element{};
  bool has_shape = true;
  Shape shape;
};

struct Constant {
  Type type;
  std::vector<std::byte> bytes;
};

class GraphReader {
 public:
  GraphReader(const Container& container, const Segment& segment, std::string prefix,
              const std::function<std::string(uint32_t)>& name_of, Budget& budget, Model& model)
      : container_(container),
        segment_(segment),
        prefix_(std::move(prefix)),
        name_of_(name_of),
        budget_(budget),
        model_(model) {}

  void read() {
    std::span<const uint32_t> words = container_.modules[segment_.module].words;
    if (words.size() < kHeaderWords || words[0] != spv::MagicNumber)
      fail(Fault::kInvalidModel, "a graph is not SPIR-V");
    budget_.spend(words.size_bytes());
    for (words = words.subspan(kHeaderWords); !words.empty();) {
      const uint32_t count = words[0] >> spv::WordCountShift;
      if (count == 0 || count > words.size())
        fail(Fault::kInvalidModel, "an instruction has ", count, " words, of ", words.size(), " left");
      read_instruction(words[0] & spv::OpCodeMask, Words(words.subspan(1, count - 1)));
      words = words.subspan(count);
    }
  }

 private:
  void read_instruction(uint32_t opcode, Words words) {
    switch (opcode) {
      case spv::OpExtInstImport: {
        const uint32_t id = words.next();
        sets_[id] = words.name();
        break;
      }
      case spv::OpDecorate: {
        const uint32_t id = words.next();
        if (words.next() == spv::DecorationBinding) bindings_[id] = words.next();
        break;
      }
      case spv::OpTypeBool:
      case spv::OpTypeInt:
      case spv::OpTypeFloat:
      case spv::OpTypeArray:
      case spv::OpTypeTensorARM: {
        const uint32_t id = words.next();
        types_[id] = read_type(opcode, words);
        break;
      }
      case spv::OpConstantTrue:
      case spv::OpConstantFalse:
      case spv::OpConstant:
      case spv::OpConstantComposite:
      case spv::OpConstantNull:
      case spv::OpConstantCompositeReplicateEXT:
      case spv::OpGraphConstantARM: read_constant(opcode, words); break;
      case spv::OpGraphEntryPointARM:
        words.next();
        words.name();
        while (!words.empty()) interface_.push_back(words.next());
        break;
      case spv::OpGraphARM:
        if (std::exchange(has_graph_, true)) fail(Fault::kUnsupported, "a module holds more than one graph");
        break;
      case spv::OpGraphInputARM: {
        words.next();
        const uint32_t id = words.next();
        inputs_[id] = resource_name(segment_.inputs, words.next(), 0);
        break;
      }
      case spv::OpGraphSetOutputARM: {
        const std::string value = operand_name(words.next());
        add_node(
            {"Identity", {value}, {resource_name(segment_.outputs, words.next(), segment_.inputs.size())}});
        break;
      }
      case spv::OpExtInst: read_operator(words); break;
      default: break;
    }
  }

  template <class Item>
  static const Item& find(const std::map<uint32_t, Item>& items, uint32_t id, const char* what) {
    const auto found = items.find(id);
    if (found == items.end()) fail(Fault::kInvalidModel, "%", id, " is not ", what);
    return found->second;
  }

  [[nodiscard]] std::vector<int64_t> integers(uint32_t id) const {
    const Constant& constant = find(constants_, id, "a constant");
    if (!held_type(constant.type.element) || constant.bytes.size() > kMaxRank * sizeof(int64_t))
      fail(Fault::kUnsupported, "%", id, " is no list of up to ", kMaxRank, " integers");
    return decode_tensor(constant.type.element, constant.type.shape, constant.bytes).to_integers();
  }

  Type read_type(uint32_t opcode, Words& words) const {
    if (opcode == spv::OpTypeBool) return {StoredType::kBool};
    if (opcode == spv::OpTypeInt || opcode == spv::OpTypeFloat) {
      const uint32_t bits = words.next();
      // A float with an encoding is not IEEE's.
      if (opcode == spv::OpTypeFloat)
        return {!words.empty() ? StoredType{}
                : bits == 32   ? StoredType::kFloat32
                : bits == 16   ? StoredType::kFloat16
                               : StoredType{}};
      for (const StoredType type :
           {StoredType::kInt8, StoredType::kInt16, StoredType::kInt32, StoredType::kInt64}) {
        if (static_cast<uint32_t>(bits_of(type)) == bits) return {type};
      }
      return {};
    }
    Type type = find(types_, words.next(), "a type");
    if (opcode == spv::OpTypeTensorARM && !words.empty()) words.next();  // The rank.
    type.has_shape = type.has_shape && !words.empty();
    if (!type.has_shape) return type;
    const Shape outer = integers(words.next());
    type.shape.insert(type.shape.begin(), outer.begin(), outer.end());
    if (type.shape.size() > kMaxRank)
      fail(Fault::kUnsupported, "a type has rank ", type.shape.size(), "; the limit is ", kMaxRank);
    return type;
  }

  void read_constant(uint32_t opcode, Words& words) {
    Constant constant{find(types_, words.next(), "a type")};
    const uint32_t id = words.next();
    if (!constant.type.has_shape) fail(Fault::kInvalidModel, "the constant %", id, " has no shape");
    const uint64_t size = stored_bytes(constant.type.element, constant.type.shape);
    budget_.spend(size);
    std::vector<std::byte>& bytes = constant.bytes;
    const auto append = [&](std::span<const std::byte> part) {
      if (part.size() > size - bytes.size())
        fail(Fault::kInvalidModel, "the constant %", id, " is larger than its type");
      bytes.insert(bytes.end(), part.begin(), part.end());
    };
    if (size == 0) {
      // Of a type that cannot be read, which is a lack of the operator that uses it.
    } else if (opcode == spv::OpGraphConstantARM) {
      const uint32_t number = words.next();
      if (number >= container_.constants.size())
        fail(Fault::kInvalidModel, "there is no constant number ", number);
      append(container_.constants[number]);
    } else if (opcode == spv::OpConstant) {
      for (uint32_t word = 0; bytes.size() < size; word >>= 8) {
        if (bytes.size() % 4 == 0) word = words.next();
        bytes.push_back(static_cast<std::byte>(word));
      }
    } else if (opcode == spv::OpConstantComposite) {
      while (!words.empty()) append(find(constants_, words.next(), "a constant").bytes);
    } else if (opcode == spv::OpConstantCompositeReplicateEXT) {
      const std::vector<std::byte>& part = find(constants_, words.next(), "a constant").bytes;
      while (!part.empty() && bytes.size() < size) append(part);
    } else {
      bytes.assign(size, opcode == spv::OpConstantTrue ? std::byte{1} : std::byte{0});
    }
    if (bytes.size() != size)
      fail(Fault::kInvalidModel, "the constant %", id, " has ", bytes.size(), " bytes, not ", size);
    if (!constants_.emplace(id, std::move(constant)).second)
      fail(Fault::kInvalidModel, "%", id, " is defined twice");
  }

  // The entry point lists a variable for each input and then each output, and its binding names the slot.
  [[nodiscard]] std::string resource_name(const std::vector<Slot>& slots, uint32_t index_id,
                                          size_t first_variable) const {
    const std::vector<int64_t> indices = integers(index_id);
    if (indices.size() != 1 || indices[0] < 0 || indices[0] >= std::ssize(slots))
      fail(Fault::kInvalidModel, "the graph has an input or an output that its segment lacks");
    const size_t variable = first_variable + indices[0];
    if (variable < interface_.size() && bindings_.contains(interface_[variable])) {
      const uint32_t binding = bindings_.at(interface_[variable]);
      budget_.spend(slots.size());  // For the search.
      if (std::ranges::count(slots, binding, &Slot::binding) == 1)
        return name_of_(std::ranges::find(slots, binding, &Slot::binding)->resource);
    }
    return name_of_(slots[indices[0]].resource);
  }

  std::string operand_name(uint32_t id) {
    std::string name = inputs_.contains(id) ? inputs_[id] : text(prefix_, "%", id);
    budget_.spend(name.size());
    const auto found = constants_.find(id);
    if (found != constants_.end() && !model_.weights.contains(name)) {
      const auto& [type, bytes] = found->second;
      check_room(model_.weights.size(), kMaxNodes, "weights");
      model_.weights[name] = std::make_shared<const Tensor>(
          held_type(type.element) ? decode_tensor(type.element, type.shape, bytes) : Tensor{.shape = {0}});
    }
    return name;
  }

  void read_operator(Words& words) {
    const auto type = types_.find(words.next());
    const uint32_t id = words.next();
    const std::string& set = find(sets_, words.next(), "an instruction set");
    const uint32_t number = words.next();
    if (set.starts_with("NonSemantic.")) return;
    ModelNode node{set == kTosaSet ? tosa_name(number) : text(set.substr(0, kMaxNameBytes), ".", number),
                   {},
                   {text(prefix_, "%", id)}};
    while (!words.empty()) node.inputs.push_back(operand_name(words.next()));
    const StoredType result = type != types_.end() ? type->second.element : StoredType{};
    if (result != StoredType::kInt8 && result != StoredType::kInt32) {
      node.lack = "results of " + to_string(result);
    } else if (node.operation == "tosa.RESCALE") {
      node.attributes["bits"] = std::vector<int64_t>{bits_of(result)};
    }
    add_node(std::move(node));
  }

  void add_node(ModelNode node) {
    check_room(model_.nodes.size(), kMaxNodes, "nodes");
    budget_.spend(node.operation.size());
    model_.nodes.push_back(std::move(node));
  }

  const Container& container_;
  const Segment& segment_;
  std::string prefix_;
  const std::function<std::string(uint32_t)>& name_of_;
  Budget& budget_;
  Model& model_;
  bool has_graph_ = false;
  std::vector<uint32_t> interface_;
  std::map<uint32_t, std::string> sets_;
  std::map<uint32_t, uint32_t> bindings_;
  std::map<uint32_t, Type> types_;
  std::map<uint32_t, Constant> constants_;
  std::map<uint32_t, std::string> inputs_;
};

}  // namespace

void read_graph(const Container& container, const Segment& segment, const std::string& prefix,
                const std::function<std::string(uint32_t)>& name_of, Budget& budget, Model& model) {
  GraphReader(container, segment, prefix, name_of, budget, model).read();
}

}  // namespace mf::vgf
