// Appends operators to a graph, and folds those whose operands are all constant.
#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/graph.h"
#include "ir/operands.h"

namespace mf::lowering {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Values = std::vector<ValueId>;

// An optional operand that is left out.
constexpr ValueId kAbsent = -1;
constexpr ElementType kSingle = ElementType::kFloat32;
constexpr ElementType kInt32 = ElementType::kInt32;

// first, first + 1, ..., end - 1
std::vector<int> axis_range(int64_t first, int64_t end);
// Of the extents from `first` up to, but without, `end`.
int64_t extent_product(const Shape& shape, size_t first, size_t end = SIZE_MAX);
Shape joined(std::initializer_list<Shape> parts);
Shape part_of(const Shape& shape, size_t first, size_t end = SIZE_MAX);

class Emitter {
 public:
  // `allowance` bounds the elements that folding and tables may cost in all.
  Emitter(Graph& graph, int64_t allowance) : graph_(graph), allowance_(allowance) {}

  // While one of these lives, new values are marked to keep their precision.
  class Precise {
   public:
    explicit Precise(Emitter& emitter) : emitter_(emitter) { ++emitter_.precise_scopes_; }
    Precise(const Precise&) = delete;
    Precise& operator=(const Precise&) = delete;
    ~Precise() { --emitter_.precise_scopes_; }

   private:
    Emitter& emitter_;
  };

  void name_values(std::string name) { name_ = std::move(name); }
  [[nodiscard]] const std::string& current_name() const { return name_; }
  void keep_precision(ValueId id) { graph_.keep_precision(id); }
  // Keeps the precision of a value, and of the views, concatenations and elementwise nodes that make it.
  void keep_coordinates(ValueId id);
  // Counts work that a file asks for, before it is done.
  void spend(int64_t elements);

  [[nodiscard]] std::string name(ValueId id) const { return graph_.value(id).name; }
  [[nodiscard]] Shape shape(ValueId id) const { return graph_.value(id).shape; }
  [[nodiscard]] int rank(ValueId id) const { return static_cast<int>(graph_.value(id).shape.size()); }
  [[nodiscard]] int64_t extent(ValueId id, int axis) const { return graph_.value(id).shape.at(axis); }
  [[nodiscard]] int64_t count(ValueId id) const { return element_count(graph_.value(id).shape); }
  [[nodiscard]] ElementType type(ValueId id) const { return graph_.value(id).type; }

  // Null for an input or a constant. Adding a node may move it.
  [[nodiscard]] const Node* producer(ValueId id) const;

  // Whether a value depends on constants alone. It may still be a node, if folding it would be wasteful.
  [[nodiscard]] bool is_known(ValueId id) const {
    return graph_.value(id).constant || deferred_.contains(id);
  }
  // A known value as a constant, folded now if need be. Fails on any other.
  ValueId folded(ValueId id);
  const Tensor& tensor(ValueId id) { return *graph_.value(folded(id)).constant; }
  Ints ints(ValueId id) { return read(id).to_integers(); }
  Floats floats(ValueId id) { return read(id).to_floats(); }

  ValueId constant(std::shared_ptr<const Tensor> tensor);
  ValueId constant(Tensor tensor) { return constant(std::make_shared<const Tensor>(std::move(tensor))); }
  ValueId int_list(const Ints& elements, ElementType type = ElementType::kInt64);
  ValueId scalar(double value, ElementType type);
  ValueId scalar_like(double value, ValueId other) { return scalar(value, type(other)); }
  // 0, 1, ..., count - 1
  ValueId iota(int64_t count, ElementType type);
  // A value that stands for a list of others, and is itself an empty tensor.
  ValueId sequence(Values members);
  [[nodiscard]] bool is_sequence(ValueId id) const { return sequences_.contains(id); }
  [[nodiscard]] const Values& members(ValueId sequence) const;

  // Where an operator needs one type and meets both fp16 and fp32, it gets fp32.
  ValueId emit(op::Operator op, Values inputs);

  // These add nothing where they would change nothing.
  ValueId reshape(ValueId x, Shape shape);
  ValueId transpose(ValueId x, std::vector<int> order);
  ValueId slice(ValueId x, int axis, int64_t start, int64_t count, int64_t step = 1);
  ValueId expand(ValueId x, Shape shape);
  ValueId cast(ValueId x, ElementType type);
  ValueId concat(const Values& parts, int axis);
  // Reshapes, transposes and reshapes again. `split` may have any rank.
  ValueId rearrange(ValueId x, const Shape& split, const std::vector<int>& order, Shape result);
  // A scalar stays one; a vector comes to lie along `axis` of a tensor of that rank.
  ValueId along(ValueId vector, int axis, int rank);

  ValueId apply(Function function, ValueId x, float a = 0, float b = 0) {
    return emit(op::Elementwise{function, a, b}, {x});
  }
  ValueId combine(Function function, ValueId x, ValueId y) { return emit(op::Elementwise{function}, {x, y}); }
  ValueId add(ValueId x, ValueId y) { return combine(Function::kAdd, x, y); }
  ValueId sub(ValueId x, ValueId y) { return combine(Function::kSub, x, y); }
  ValueId mul(ValueId x, ValueId y) { return combine(Function::kMul, x, y); }
  ValueId div(ValueId x, ValueId y) { return combine(Function::kDiv, x, y); }
  ValueId less(ValueId x, ValueId y) { return combine(Function::kLess, x, y); }
  ValueId equal(ValueId x, ValueId y) { return combine(Function::kEqual, x, y); }
  ValueId where(ValueId condition, ValueId x, ValueId y) {
    return emit(op::Elementwise{Function::kWhere}, {condition, x, y});
  }
  // For any type of number.
  ValueId times(ValueId x, double factor) { return factor == 1 ? x : mul(x, scalar_like(factor, x)); }
  ValueId plus(ValueId x, double term) { return term == 0 ? x : add(x, scalar_like(term, x)); }
  ValueId reduce(op::Reduce::Kind kind, ValueId x, std::vector<int> axes, float scale = 1) {
    return emit(op::Reduce{kind, std::move(axes), scale}, {x});
  }
  // Takes all the axes from `first` on as one row.
  ValueId normalize_from(ValueId x, op::Normalize::Kind kind, int first, float epsilon = 0);

 private:
  // A node on known values that was left in the graph.
  struct Deferred {
    size_t node = 0;
    int64_t stored = 0;  // The elements of the largest constant behind it.
    ValueId folded = kAbsent;
  };

  const Tensor& read(ValueId id);
  void unify_floats(const op::Operator& op, Values& inputs);
  [[nodiscard]] int64_t folding_cost(const op::Operator& op, const Values& inputs, const Shape& result) const;
  ValueId fold(const op::Operator& op, const Values& inputs, const Value& result);
  ValueId marked(ValueId id);

  Graph& graph_;
  int64_t allowance_;
  std::string name_;
  int precise_scopes_ = 0;
  std::map<ValueId, Deferred> deferred_;
  std::map<ValueId, Values> sequences_;
};

// Computes one operator on constants. `result` is what inference gave for these operands.
Tensor fold_operator(const op::Operator& op, std::span<const Tensor* const> operands, const Value& result);

}  // namespace mf::lowering
