// MatMul, Gemm and Einsum.
#include "import/lowering/products.h"

#include <algorithm>

#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

ValueId multiply_tensors(Emitter& g, ValueId a, ValueId b) {
  return multiply_with_vectors(g, a, b, [&](ValueId x, ValueId y) { return multiply_matrices(g, x, y); });
}

ValueId matmul(Emitter& g, NodeReader& node) { return multiply_tensors(g, node.input(0), node.input(1)); }

ValueId gemm(Emitter& g, NodeReader& node) {
  ValueId a = node.input(0, 1, kMaxRank);
  if (node.flag("transA") && g.rank(a) > 1) {
    std::vector<int> order = axis_range(0, g.rank(a));
    std::swap(order.back(), order.end()[-2]);
    a = g.transpose(a, order);
  }
  const ValueId b = gemm_operand(g, node, node.input(1), "transB");
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  if (!is_float(g.type(a)) && (alpha != 1 || beta != 1))
    fail(Fault::kUnsupported, "integers with 'alpha' or 'beta' are not supported");
  const ValueId product = g.times(multiply_tensors(g, a, b), alpha);
  if (!node.has_input(2) || beta == 0) return product;
  const ValueId sum = g.add(product, g.times(node.input(2), beta));
  require(g.shape(sum) == g.shape(product), "the addend is larger than the product");
  return sum;
}

// A tensor with a letter for each axis. The axes of an ellipsis get digits, counted from its end.
struct Term {
  ValueId value = kAbsent;
  std::string labels;

  [[nodiscard]] bool has(char label) const { return labels.find(label) != std::string::npos; }
  [[nodiscard]] int axis(char label) const { return static_cast<int>(labels.find(label)); }
};

std::string read_labels(std::string written, int64_t ellipsis_rank) {
  const size_t dots = written.find("...");
  if (dots != std::string::npos) written.erase(dots, 3);
  for (const char c : written)
    require((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'), "the equation cannot be read");
  for (int i = 0; dots != std::string::npos && i < ellipsis_rank; ++i)
    written.insert(dots, 1, static_cast<char>('0' + i));
  return written;
}

// One axis for each group of labels, in that order. Together the groups hold each of the term's labels.
ValueId grouped(Emitter& g, const Term& term, const std::vector<std::string>& groups) {
  std::vector<int> order;
  Shape shape;
  for (const std::string& group : groups) {
    shape.push_back(1);
    for (const char label : group) {
      order.push_back(term.axis(label));
      shape.back() *= g.extent(term.value, order.back());
    }
  }
  return g.reshape(g.transpose(term.value, order), shape);
}

std::vector<std::string> singly(const std::string& labels) {
  std::vector<std::string> groups;
  for (const char label : labels) groups.emplace_back(1, label);
  return groups;
}

void take_diagonals(Emitter& g, Term& term) {
  for (int second = g.rank(term.value) - 1; second > 0; --second) {
    const int first = term.axis(term.labels[second]);
    if (first == second) continue;
    Shape shape = g.shape(term.value);
    const int64_t side = shape[first];
    require(shape[second] == side, "the axes named '", term.labels[first], "' differ in extent");
    std::vector<int> order = axis_range(0, g.rank(term.value));
    order.erase(order.begin() + second);
    order.insert(order.begin() + first + 1, second);
    shape.erase(shape.begin() + second);
    shape[first] = side * side;
    term.value = g.slice(g.reshape(g.transpose(term.value, order), shape), first, 0, side, side + 1);
    term.labels.erase(second, 1);
  }
}

void sum_all_but(Emitter& g, Term& term, const std::string& wanted) {
  std::vector<int> axes;
  Shape shape;
  std::string labels;
  for (const char label : term.labels) {
    if (wanted.find(label) == std::string::npos) {
      axes.push_back(term.axis(label));
    } else {
      labels += label;
      shape.push_back(g.extent(term.value, term.axis(label)));
    }
  }
  if (!axes.empty()) term = {g.reshape(g.reduce(op::Reduce::Kind::kSum, term.value, axes), shape), labels};
}

Term contract(Emitter& g, Term a, Term b, const std::string& wanted) {
  sum_all_but(g, a, wanted + b.labels);
  sum_all_but(g, b, wanted + a.labels);
  Shape a_shape = g.shape(a.value);
  Shape b_shape = g.shape(b.value);
  std::string batch;
  std::string rows;
  std::string depth;
  std::string columns;
  Shape row_extents;
  Shape column_extents;
  for (const char label : a.labels) {
    int64_t& extent = a_shape[a.axis(label)];
    if (!b.has(label)) {
      rows += label;
      row_extents.push_back(extent);
    } else if (wanted.find(label) != std::string::npos) {
      batch += label;
    } else {
      depth += label;
      extent = b_shape[b.axis(label)] = broadcast({extent}, {b_shape[b.axis(label)]})[0];
    }
  }
  for (const char label : b.labels) {
    if (a.has(label)) continue;
    columns += label;
    column_extents.push_back(b_shape[b.axis(label)]);
  }
  auto matrices = [&](const Term& term, const Shape& shape, const std::string& down,
                      const std::string& across) {
    std::vector<std::string> groups = singly(batch);
    groups.insert(groups.end(), {down, across});
    return grouped(g, {g.expand(term.value, shape), term.labels}, groups);
  };
  const ValueId left = matrices(a, a_shape, rows, depth);
  const ValueId right = matrices(b, b_shape, depth, columns);
  const ValueId product = depth.empty() ? g.mul(left, right) : multiply_matrices(g, left, right);
  return {
      g.reshape(product, joined({part_of(g.shape(product), 0, batch.size()), row_extents, column_extents})),
      batch + rows + columns};
}

ValueId einsum(Emitter& g, NodeReader& node) {
  constexpr size_t kMostTerms = 64;  // Bounds the search for labels that are still wanted.
  std::string equation = node.word("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string sources = equation.substr(0, arrow) + ",";
  std::vector<Term> terms;
  std::string all;
  int64_t ellipsis_rank = 0;
  for (size_t start = 0; start < sources.size(); start = sources.find(',', start) + 1) {
    const std::string written = sources.substr(start, sources.find(',', start) - start);
    const ValueId value = node.input(terms.size());
    const int64_t unnamed = g.rank(value) - std::ssize(read_labels(written, 0));
    terms.push_back({value, read_labels(written, unnamed)});
    require(std::ssize(terms.back().labels) == g.rank(value) && terms.size() <= kMostTerms, "the term '",
            written, "' does not fit ", to_string(g.shape(value)));
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    all += terms.back().labels;
    take_diagonals(g, terms.back());
  }
  require(terms.size() == node.input_count(), "the equation must have a term for each input");

  std::string implied;
  std::ranges::copy_if(all, std::back_inserter(implied),
                       [&](char label) { return label > '9' && std::ranges::count(all, label) == 1; });
  std::ranges::sort(implied);
  const std::string wanted =
      read_labels(arrow == std::string::npos ? "..." + implied : equation.substr(arrow + 2), ellipsis_rank);
  for (const char label : wanted) {
    require(all.find(label) != std::string::npos && std::ranges::count(wanted, label) == 1,
            "the result cannot have the axes '", wanted, "'");
  }
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string later = wanted;
    for (size_t j = i + 1; j < terms.size(); ++j) later += terms[j].labels;
    result = contract(g, result, terms[i], later);
  }
  sum_all_but(g, result, wanted);
  return grouped(g, result, singly(wanted));
}

constexpr OperatorRow kProductRows[] = {
    {"Einsum", einsum, "x*", "equation"},
    {"Gemm", gemm, "xxx", "alpha beta transA transB broadcast"},
    {"MatMul", matmul, "xx"},
};

}  // namespace

ValueId multiply_matrices(Emitter& g, ValueId a, ValueId b) {
  if (is_float(g.type(a))) return g.emit(op::MatMul{}, {a, b});
  Shape right = g.shape(b);
  require(g.shape(a).back() == right[right.size() - 2], to_string(g.shape(a)), " cannot be multiplied by ",
          to_string(right));
  right.insert(right.end() - 2, 1);
  const ValueId left = g.reshape(a, joined({g.shape(a), {1}}));
  const ValueId terms = g.mul(left, g.reshape(b, right));
  Shape shape = g.shape(terms);
  shape.erase(shape.end() - 2);
  return g.reshape(g.reduce(op::Reduce::Kind::kSum, terms, {g.rank(terms) - 2}), shape);
}

ValueId multiply_with_vectors(Emitter& g, ValueId a, ValueId b,
                              const std::function<ValueId(ValueId, ValueId)>& multiply) {
  require(g.rank(a) > 0 && g.rank(b) > 0, "a scalar is not a matrix");
  const ValueId left = g.rank(a) == 1 ? g.reshape(a, {1, g.count(a)}) : a;
  const ValueId product = multiply(left, g.rank(b) == 1 ? g.reshape(b, {g.count(b), 1}) : b);
  Shape shape = g.shape(product);
  if (g.rank(a) == 1) shape.erase(shape.end() - 2);
  if (g.rank(b) == 1) shape.pop_back();
  return g.reshape(product, shape);
}

ValueId gemm_operand(Emitter& g, const NodeReader& node, ValueId matrix, const char* key) {
  require(g.rank(matrix) == 2, "'", g.name(matrix), "' is ", to_string(g.shape(matrix)), ", not a matrix");
  return node.flag(key) ? g.transpose(matrix, {1, 0}) : matrix;
}

Rows product_operators() { return kProductRows; }

}  // namespace mf::lowering
