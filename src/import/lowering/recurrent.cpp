// RNN, LSTM and GRU: one matrix product for the inputs of all steps, and then op::Recurrence. Also
// ReverseSequence, which converters write around them.
#include <algorithm>

#include "base/arithmetic.h"
#include "import/lowering/resampling.h"
#include "import/lowering/table.h"

namespace mf::lowering {
namespace {

using Cell = op::Recurrence::Cell;

struct NamedActivation {
  std::string_view name;
  op::Elementwise defaults;
  int parameters = 0;
};

constexpr NamedActivation kNamedActivations[] = {
    {"affine", {Function::kAffine, 1, 0}, 2},
    {"elu", {Function::kElu, 1}, 1},
    {"hardsigmoid", {Function::kHardSigmoid, 0.2F, 0.5F}, 2},
    {"leakyrelu", {Function::kLeakyRelu, 0.01F}, 1},
    {"relu", op::kRelu},
    {"scaledtanh", {Function::kScaledTanh, 1, 1}, 2},
    {"sigmoid", {Function::kSigmoid}},
    {"softplus", {Function::kSoftplus}},
    {"softsign", {Function::kSoftsign}},
    {"tanh", {Function::kTanh}},
    {"thresholdedrelu", {Function::kThresholdedRelu, 1}, 1},
};

// One for each direction. Only the activations that have an alpha or a beta take one from its list.
std::vector<op::Recurrence> read_directions(const NodeReader& node, Cell cell) {
  const std::string direction = node.word("direction", "forward");
  const float clip = node.real("clip", kInfinity);
  require(clip > 0, "'clip' must be positive");
  std::vector<op::Recurrence> directions(
      direction == "bidirectional" ? 2 : 1,
      {.cell = cell, .clip = clip, .couples_gates = node.flag("input_forget")});
  directions.back().runs_back = direction != "forward";

  const size_t each = cell == Cell::kPlain ? 1 : cell == Cell::kLstm ? 3 : 2;
  const std::string usual = cell == Cell::kPlain  ? "tanh "
                            : cell == Cell::kLstm ? "sigmoid tanh tanh "
                                                  : "sigmoid tanh ";
  std::string names = node.word("activations", (usual + usual).c_str());
  for (char& letter : names)
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  const Floats alphas = node.floats("activation_alpha");
  const Floats betas = node.floats("activation_beta");
  auto alpha = alphas.begin();
  auto beta = betas.begin();
  std::string_view rest = names;
  for (size_t i = 0; i < each * directions.size(); ++i) {
    require(!rest.empty(), "'activations' must have ", each * directions.size(), " elements");
    const std::string_view name = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(name.size() + 1, rest.size()));
    const auto* found = std::ranges::find(kNamedActivations, name, &NamedActivation::name);
    if (found == std::end(kNamedActivations))
      fail(Fault::kUnsupported, "the activation '", name, "' is not supported");
    op::Elementwise& activation = directions[i / each].activations.at(i % each) = found->defaults;
    if (found->parameters > 0 && alpha != alphas.end()) activation.a = *alpha++;
    if (found->parameters > 1 && beta != betas.end()) activation.b = *beta++;
  }
  return directions;
}

// Gives op::Recurrence's operands from a node's.
class RecurrentLayer {
 public:
  RecurrentLayer(Emitter& emitter, const NodeReader& node, const op::Recurrence& recurrence,
                 int64_t directions)
      : g_(emitter), node_(node), recurrence_(recurrence), directions_(directions) {
    const ValueId x = node.input(0, 3);
    steps_ = g_.extent(x, is_batch_first() ? 1 : 0);
    batch_ = g_.extent(x, is_batch_first() ? 0 : 1);
    hidden_ = g_.extent(node.input(2, 3), 2);
    require(node.integer("hidden_size", hidden_) == hidden_, "'hidden_size' is not ", hidden_,
            ", as the weights' is");
    require(hidden_ > 0, "the hidden size is 0");
    // It is then small enough for the products below.
    weights_ = checked(2, {directions, element_count({recurrence.gates(), hidden_}), hidden_});
    if (steps_ > INT32_MAX) fail(Fault::kUnsupported, "it has ", steps_, " steps; the limit is ", INT32_MAX);
  }

  [[nodiscard]] bool is_batch_first() const { return node_.flag("layout"); }
  [[nodiscard]] int64_t steps() const { return steps_; }

  Values operands() {
    const int64_t columns = recurrence_.gates() * hidden_;
    const int64_t depth = g_.extent(node_.input(0), 2);
    const ValueId matrix =
        g_.reshape(checked(1, {directions_, columns, depth}), {directions_ * columns, depth});
    ValueId projections = g_.emit(op::MatMul{}, {node_.input(0), g_.transpose(matrix, {1, 0})});

    ValueId vectors = kAbsent;
    if (node_.has_input(3) || recurrence_.cell == Cell::kGru) {
      const ValueId biases = singles(3, {directions_, 2 * columns});
      ValueId recurrent = g_.slice(biases, 1, columns, columns);
      if (recurrence_.cell == Cell::kGru) {
        vectors = g_.reshape(g_.slice(recurrent, 1, 2 * hidden_, hidden_), {directions_, 1, hidden_});
        recurrent = pad_axis(g_, g_.slice(recurrent, 1, 0, 2 * hidden_), 1, 0, hidden_);
      }
      const ValueId bias =
          g_.reshape(g_.add(g_.slice(biases, 1, 0, columns), recurrent), {directions_ * columns});
      projections = g_.add(projections, g_.cast(bias, g_.type(projections)));
    }
    if (node_.has_input(7))
      vectors = g_.reshape(singles(7, {directions_, 3 * hidden_}), {directions_, 3, hidden_});
    projections =
        g_.reshape(projections, joined({part_of(g_.shape(projections), 0, 2), {directions_, columns}}));
    if (is_batch_first()) projections = g_.transpose(projections, {1, 0, 2, 3});

    Values all{projections, panels(), first_states(), lengths()};
    if (vectors != kAbsent) all.push_back(vectors);
    return all;
  }

 private:
  ValueId checked(size_t index, const Shape& shape) {
    const ValueId id = node_.input(index);
    require(g_.shape(id) == shape, "'", g_.name(id), "' is ", to_string(g_.shape(id)), ", not ",
            to_string(shape));
    return id;
  }

  // Zeros for an input that is left out.
  ValueId singles(size_t index, const Shape& shape) {
    return node_.has_input(index) ? g_.cast(checked(index, shape), kSingle)
                                  : g_.expand(g_.scalar(0, kSingle), shape);
  }

  ValueId panels() {
    constexpr int64_t kPanel = op::Recurrence::kPanel;
    const int64_t count = ceil_div(hidden_, kPanel);
    const ValueId gates =
        g_.reshape(g_.cast(weights_, kSingle), {directions_, recurrence_.gates(), hidden_, hidden_});
    const ValueId padded = pad_axis(g_, gates, 2, 0, count * kPanel - hidden_);
    return g_.transpose(g_.reshape(padded, {directions_, recurrence_.gates(), count, kPanel, hidden_}),
                        {0, 1, 2, 4, 3});
  }

  ValueId first_states() {
    const Emitter::Precise precise(g_);
    Values states;
    for (int state = 0; state < recurrence_.states(); ++state) {
      const ValueId given = is_batch_first()
                                ? singles(5 + state, {batch_, directions_, hidden_})
                                : g_.transpose(singles(5 + state, {directions_, batch_, hidden_}), {1, 0, 2});
      states.push_back(g_.reshape(given, {1, batch_, directions_, hidden_}));
    }
    return g_.concat(states, 0);
  }

  ValueId lengths() {
    if (!node_.has_input(4)) return g_.expand(g_.scalar(static_cast<double>(steps_), kInt32), {batch_});
    node_.expect_within(4, 0, steps_, "a sequence's length");
    return g_.cast(checked(4, {batch_}), kInt32);
  }

  Emitter& g_;
  const NodeReader& node_;
  const op::Recurrence& recurrence_;
  int64_t directions_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  ValueId weights_;
};

// Directions share a node, and so run side by side, unless their activations differ.
ValueId recur(Emitter& g, const std::vector<op::Recurrence>& directions, const Values& operands) {
  if (directions.front().activations == directions.back().activations)
    return g.emit(directions.back(), operands);
  constexpr std::array kDirectionAxes{2, 0, 2, -1, 0};
  Values results;
  for (const op::Recurrence& direction : directions) {
    Values own = operands;
    for (size_t i = 0; i < own.size(); ++i) {
      if (kDirectionAxes.at(i) >= 0) own[i] = g.slice(own[i], kDirectionAxes.at(i), std::ssize(results), 1);
    }
    results.push_back(g.emit(direction, own));
  }
  return g.concat(results, 2);
}

template <Cell kCell>
ValueId recurrent_layer(Emitter& g, NodeReader& node) {
  const bool resets_first = kCell == Cell::kGru && !node.flag("linear_before_reset");
  const std::vector<op::Recurrence> directions =
      read_directions(node, resets_first ? Cell::kGruResettingFirst : kCell);
  RecurrentLayer layer(g, node, directions[0], std::ssize(directions));
  const ValueId all = recur(g, directions, layer.operands());
  const ElementType type = g.type(node.input(0));
  for (int state = 0; state < directions[0].states(); ++state) {
    const ValueId last = g.reshape(g.slice(all, 0, layer.steps() + state, 1), part_of(g.shape(all), 1));
    node.set_output(1 + state, g.cast(layer.is_batch_first() ? last : g.transpose(last, {1, 0, 2}), type));
  }
  const ValueId outputs = g.slice(all, 0, 0, layer.steps());
  return g.cast(
      g.transpose(outputs, layer.is_batch_first() ? std::vector{1, 0, 2, 3} : std::vector{0, 2, 1, 3}), type);
}

// Reverses each sequence within its own length.
ValueId reverse_sequence(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 2, kMaxRank);
  const int time_axis = node.flag("time_axis") ? 1 : 0;
  const int batch_axis = node.flag("batch_axis", true) ? 1 : 0;
  require(time_axis != batch_axis, "'time_axis' and 'batch_axis' must differ");
  require(g.shape(node.input(1)) == Shape{g.extent(x, batch_axis)},
          "there must be one length for each sequence");
  node.expect_within(1, 0, g.extent(x, time_axis), "a sequence's length");
  const ValueId lengths = g.along(g.cast(node.input(1), kInt32), batch_axis, g.rank(x));
  const ValueId steps = g.along(g.iota(g.extent(x, time_axis), kInt32), time_axis, g.rank(x));
  const ValueId places = g.where(g.less(steps, lengths), g.sub(g.plus(lengths, -1), steps), steps);
  return g.emit(op::Gather{time_axis, true}, {x, g.expand(places, g.shape(x))});
}

#define MF_RECURRENT_ATTRIBUTES                                                                            \
  "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional hidden_size " \
  "layout=0|1"

constexpr OperatorRow kRecurrentRows[] = {
    {"GRU", recurrent_layer<Cell::kGru>, "xxxxxx", MF_RECURRENT_ATTRIBUTES " linear_before_reset"},
    {"LSTM", recurrent_layer<Cell::kLstm>, "xxxxxxxx", MF_RECURRENT_ATTRIBUTES " input_forget"},
    {"RNN", recurrent_layer<Cell::kPlain>, "xxxxxx", MF_RECURRENT_ATTRIBUTES},
    {"ReverseSequence", reverse_sequence, "xx", "batch_axis=0|1 time_axis=0|1"},
};

#undef MF_RECURRENT_ATTRIBUTES

}  // namespace

Rows recurrent_operators() { return kRecurrentRows; }

}  // namespace mf::lowering
