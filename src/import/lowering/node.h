// One node of a model while it is lowered: its operands and attributes, and the emitter to write to.
#pragma once

#include <optional>
#include <string>

#include "import/lowering/emitter.h"
#include "import/model.h"

namespace mf::lowering {

class Checks;
class NodeReader;
// The nodes lowered so far, by their first output.
using Producers = std::map<ValueId, NodeReader>;

class NodeReader {
 public:
  NodeReader(const ModelNode& node, Values inputs, int opset, Emitter& emitter, Checks& checks,
             const Producers& producers)
      : node_(node),
        inputs_(std::move(inputs)),
        opset_(opset),
        emitter_(emitter),
        checks_(checks),
        producers_(&producers) {}

  [[nodiscard]] const std::string& operation() const { return node_.operation; }
  [[nodiscard]] int opset() const { return opset_; }

  [[nodiscard]] size_t input_count() const { return inputs_.size(); }
  [[nodiscard]] bool has_input(size_t index) const { return optional_input(index) != kAbsent; }
  [[nodiscard]] ValueId optional_input(size_t index) const {
    return index < inputs_.size() ? inputs_[index] : kAbsent;
  }
  [[nodiscard]] ValueId input(size_t index) const;
  // These also check the rank.
  [[nodiscard]] ValueId input(size_t index, int rank) const { return input(index, rank, rank); }
  [[nodiscard]] ValueId input(size_t index, int least_rank, int most_rank) const;
  [[nodiscard]] ValueId single_input(size_t index) const;  // Of one element; it comes back with rank 0.
  [[nodiscard]] Values all_inputs() const;
  // The node that made an input, for operators that are one kernel together. Null where there is none.
  [[nodiscard]] const NodeReader* producer(size_t index) const;
  // Whether a rule of lowering/varying lowered the node, so that its plain lowering may mean something else.
  [[nodiscard]] bool took_rule() const { return took_rule_; }
  void note_rule() { took_rule_ = true; }
  void replace_input(size_t index, ValueId id) { inputs_.at(index) = id; }
  // A run fails unless each of an input's integers is in this range. `what` names one of them.
  void expect_within(size_t index, int64_t lowest, int64_t highest, const char* what) const;

  [[nodiscard]] size_t output_count() const { return node_.outputs.size(); }
  [[nodiscard]] bool wants_output(size_t index) const {
    return index < node_.outputs.size() && !node_.outputs[index].empty();
  }
  // For outputs after the first, which a lowering returns.
  void set_output(size_t index, ValueId id) { further_outputs_[index] = id; }
  [[nodiscard]] ValueId further_output(size_t index) const;

  [[nodiscard]] bool has(const char* key) const { return node_.attributes.contains(key); }
  // Without a fallback the attribute must be there.
  [[nodiscard]] int64_t integer(const char* key, std::optional<int64_t> fallback = {}) const;
  [[nodiscard]] bool flag(const char* key, bool fallback = false) const {
    return integer(key, fallback) != 0;
  }
  [[nodiscard]] float real(const char* key, std::optional<float> fallback = {}) const;
  [[nodiscard]] std::string word(const char* key, const char* fallback = nullptr) const;
  [[nodiscard]] Ints ints(const char* key) const;  // Empty where there is none, like the next.
  [[nodiscard]] Floats floats(const char* key) const;
  [[nodiscard]] const Attribute& attribute(const char* key) const;
  // `count` numbers from `least` up to a bound that keeps sums and products of a few within 64 bits.
  [[nodiscard]] Ints sizes(const char* key, size_t count, int64_t least,
                           std::optional<int64_t> fallback) const;
  // What older opsets give as an attribute, and newer ones as a constant input.
  [[nodiscard]] Ints ints(const char* key, size_t input_index) const;
  [[nodiscard]] int axis(int rank, std::optional<int64_t> fallback) const;

 private:
  const ModelNode& node_;
  Values inputs_;
  int opset_;
  Emitter& emitter_;
  Checks& checks_;
  const Producers* producers_;
  std::map<size_t, ValueId> further_outputs_;
  bool took_rule_ = false;
};

// Negative axes count from the end. No axis may come twice.
int checked_axis(int64_t axis, int rank);
std::vector<int> checked_axes(const Ints& axes, int rank);

}  // namespace mf::lowering
