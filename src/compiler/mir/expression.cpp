#include "compiler/mir/expression.h"

#include <algorithm>
#include <cmath>

#include "compiler/plan.h"

namespace mf {
namespace {

using Instruction = work::Map::Instruction;

// Sharing what is already there keeps a value that a chain reads twice from being computed twice.
template <class Item>
int index_of(std::vector<Item>& items, const Item& item) {
  const auto found = static_cast<size_t>(std::ranges::find(items, item) - items.begin());
  if (found == items.size()) items.push_back(item);
  return static_cast<int>(found);
}

// As after a quantiser's rounding, offset and clamp.
bool ends_whole(const Expression& expression) {
  const std::vector<Instruction>& instructions = expression.program.instructions;
  const int leaves = static_cast<int>(expression.leaves.size());
  for (int index = static_cast<int>(instructions.size()) - 1; index >= 0;) {
    const auto& [operation, operands] = instructions[index];
    if (operation.function >= Function::kFloor && operation.function <= Function::kTruncate) return true;
    const bool keeps_whole = operation.function == Function::kClip ||
                             (operation.function == Function::kAdd && operands[1] == work::Map::kImmediate);
    if (!keeps_whole || std::trunc(operation.a) != operation.a || std::trunc(operation.b) != operation.b)
      break;
    index = operands[0] - leaves;
  }
  return false;
}

}  // namespace

AxisOrder Expression::order() const {
  return order_of(*std::ranges::max_element(leaves, {}, &Strided::distinct_elements));
}

bool Expression::fits_a_step() const {
  return leaves.size() <= kMaxStepInputs && program.instructions.size() <= work::Map::kMaxInstructions;
}

Expression applied(const op::Elementwise& operation, std::span<const Expression* const> operands) {
  Expression result;
  for (const Expression* operand : operands) {
    if (operand == nullptr) continue;
    for (const Strided& leaf : operand->leaves) index_of(result.leaves, leaf);
  }
  const int first_result = static_cast<int>(result.leaves.size());
  Instruction last{operation};
  for (size_t i = 0; i < operands.size(); ++i) {
    last.operands[i] = work::Map::kImmediate;
    if (operands[i] == nullptr) continue;
    std::vector<int> registers;
    for (const Strided& leaf : operands[i]->leaves) registers.push_back(index_of(result.leaves, leaf));
    for (Instruction instruction : operands[i]->program.instructions) {
      for (int& source : std::span(instruction.operands).first(arity(instruction.operation.function)))
        source = source == work::Map::kImmediate ? source : registers[source];
      registers.push_back(first_result + index_of(result.program.instructions, instruction));
    }
    last.operands[i] = registers.back();
  }
  result.program.instructions.push_back(last);
  return result;
}

Expression applied(const op::Elementwise& operation, const Expression& operand) {
  const std::array<const Expression*, 2> operands{&operand, nullptr};
  return applied(operation, std::span(operands).first(arity(operation.function)));
}

Expression converted(Expression floats, ElementType type) {
  if (type == ElementType::kFloat16) return applied({Function::kToHalf}, floats);
  if (type == ElementType::kBool) return applied({Function::kEqual}, applied({Function::kEqual}, floats));
  if (!is_quantized(type)) return floats;
  if (!ends_whole(floats)) floats = applied({Function::kTruncate}, floats);
  const float lowest = type == ElementType::kInt8 ? -128 : 0;
  const op::Elementwise& last = floats.program.instructions.back().operation;
  if (last.function == Function::kClip && last.a >= lowest && last.b <= lowest + 255 && last.a <= last.b)
    return floats;
  return applied({Function::kClip, lowest, lowest + 255}, floats);
}

}  // namespace mf
