// A node's inputs, with the checks that shape inference makes of them. Each failure names the input.
#pragma once

#include <span>

#include "base/error.h"
#include "ir/graph.h"

namespace mf {

template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) fail(Fault::kInvalidModel, parts...);
}

class Operands {
 public:
  explicit Operands(std::span<const Value* const> values) : values_(values) {}

  [[nodiscard]] size_t count() const { return values_.size(); }
  void expect_count(size_t least, size_t most) const {
    require(count() >= least && count() <= most, "it cannot take ", count(), " inputs");
  }

  // A constant passes as a tensor.
  [[nodiscard]] const Value& at(size_t index, ValueKind kind = ValueKind::kTensor) const {
    expect_count(index + 1, count());
    const Value& value = *values_[index];
    require(value.kind == kind || (kind == ValueKind::kTensor && value.is_tensor()), "'", value.name,
            "' must ", kind == ValueKind::kConstant ? "be a weight" : "be another kind of value");
    return value;
  }
  [[nodiscard]] const Value& only() const {
    expect_count(1, 1);
    return at(0);
  }

  void expect(size_t index, ValueKind kind, size_t rank) const {
    require(at(index, kind).shape.size() == rank, describe(index), ", but must have rank ", rank);
  }
  [[nodiscard]] const Shape& shape(size_t index, ValueKind kind, size_t rank) const {
    expect(index, kind, rank);
    return values_[index]->shape;
  }
  [[nodiscard]] int64_t extent(size_t index, int axis) const {
    require(axis >= 0 && axis < std::ssize(at(index).shape), describe(index), ", which has no axis ", axis);
    return at(index).shape[axis];
  }

  void expect_type(size_t index, ElementType type) const {
    require(at(index).type == type, "'", at(index).name, "' is ", to_string(at(index).type), ", not ",
            to_string(type));
  }
  void expect_floats(size_t index) const {
    if (!is_float(at(index).type))
      fail(Fault::kUnsupported, "'", at(index).name, "' is ", to_string(at(index).type),
           ", not a float type");
  }

  [[nodiscard]] std::string describe(size_t index) const {
    return "'" + values_[index]->name + "' is " + to_string(values_[index]->shape);
  }

 private:
  std::span<const Value* const> values_;
};

// The kind, shape and type of an operator's result. Fails, naming the operand, when the operands do not fit.
Value infer_result(const op::Operator& op, std::span<const Value* const> operands);

}  // namespace mf
