// op::Recurrence, a sequence and a unit at a time.
#include <algorithm>

#include "ir/reference_tensors.h"

namespace mf::reference {
namespace {

// One sequence in one direction.
class Sequence {
 public:
  using State = std::vector<double>;

  Sequence(const op::Recurrence& recurrence, Inputs inputs, int64_t row, int64_t direction)
      : recurrence_(recurrence),
        inputs_(inputs),
        row_(row),
        direction_(direction),
        hidden_(inputs[2]->shape[3]) {
    for (int state = 0; state < recurrence.states(); ++state) {
      const double* first = at(2, {state, row, direction, 0});
      states.emplace_back(first, first + hidden_);
    }
  }

  void advance(int64_t step) {
    using enum op::Recurrence::Cell;
    const State before = states[0];
    const double* projections = at(0, {step, row_, direction_, 0});
    const auto input = [&](int gate, int64_t unit) { return projections[gate * hidden_ + unit]; };
    const auto sum = [&](int gate, int64_t unit) { return input(gate, unit) + product(gate, unit, before); };
    State reset = before;
    for (int64_t unit = 0; recurrence_.cell == kGruResettingFirst && unit < hidden_; ++unit)
      reset[unit] *= activate(0, sum(1, unit));
    for (int64_t unit = 0; unit < hidden_; ++unit) {
      double& output = states[0][unit];
      if (recurrence_.cell == kPlain) {
        output = activate(0, sum(0, unit));
      } else if (recurrence_.cell == kLstm) {
        double& cell = states[1][unit];
        const auto gate = [&](int index) {
          return activate(0, sum(index, unit) + (inputs_.size() > 4 ? vector(index, unit) * cell : 0));
        };
        cell =
            (recurrence_.couples_gates ? 1 - gate(0) : gate(2)) * cell + gate(0) * activate(1, sum(3, unit));
        output = gate(1) * apply(recurrence_.activations[2], cell);
      } else {
        double recurrent = product(2, unit, reset);
        if (recurrence_.cell == kGru) recurrent = activate(0, sum(1, unit)) * (recurrent + vector(0, unit));
        const double candidate = activate(1, input(2, unit) + recurrent);
        output = candidate + activate(0, sum(0, unit)) * (output - candidate);
      }
    }
  }

  std::vector<State> states;

 private:
  [[nodiscard]] const double* at(size_t input, const Position& position) const {
    return &inputs_[input]->elements[number_of(inputs_[input]->shape, position)];
  }
  [[nodiscard]] double vector(int index, int64_t unit) const { return *at(4, {direction_, index, unit}); }
  [[nodiscard]] double activate(int index, double x) const {
    return apply(recurrence_.activations.at(index),
                 apply({Function::kClip, -recurrence_.clip, recurrence_.clip}, x));
  }
  [[nodiscard]] double product(int gate, int64_t unit, const State& state) const {
    constexpr int kPanel = op::Recurrence::kPanel;
    const double* weights = at(1, {direction_, gate, unit / kPanel, 0, unit % kPanel});
    double total = 0;
    for (int64_t k = 0; k < hidden_; ++k) total += weights[k * kPanel] * state[k];
    return total;
  }

  const op::Recurrence& recurrence_;
  Inputs inputs_;
  int64_t row_;
  int64_t direction_;
  int64_t hidden_;
};

}  // namespace

void compute(const op::Recurrence& recurrence, Inputs inputs, Array& result) {
  if (result.elements.empty()) return;
  const int64_t steps = inputs[0]->shape[0];
  const int64_t directions = result.shape[2];
  for_each_position({result.shape[1], directions}, [&](int64_t /*number*/, const Position& position) {
    Sequence sequence(recurrence, inputs, position[0], position[1]);
    const auto write = [&](int state, int64_t place) {
      std::ranges::copy(sequence.states[state],
                        &result.elements[number_of(result.shape, {place, position[0], position[1], 0})]);
    };
    const int64_t length = std::clamp<int64_t>(inputs[3]->integers[position[0]], 0, steps);
    for (int64_t turn = 0; turn < length; ++turn) {
      const int64_t step = recurrence.runs_back && position[1] == directions - 1 ? length - 1 - turn : turn;
      sequence.advance(step);
      write(0, step);
    }
    for (int state = 0; length > 0 && state < recurrence.states(); ++state) write(state, steps + state);
  });
}

}  // namespace mf::reference
