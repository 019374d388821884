// work::Recurrence. Sequences are independent, so each worker takes some through every step. Where there are
// too few of them, the workers share each step's units instead, and each keeps its part of the weights in its
// cache.
#include <algorithm>

#include "backends/cpu/tensor/tensor_kernel.h"

namespace mf::cpu {
namespace {

using Cell = op::Recurrence::Cell;

// Sequences that advance together, and so read the weights once.
constexpr int kMostSequences = 24;

// Some units of some sequences in one direction.
struct CellBlock {
  int direction = 0;
  int first_sequence = 0;
  int sequences = 0;
  int first_unit = 0;
  int units = 0;
};

// One step of a block. Each of its arrays of scratch has a row for each sequence that is still running.
class CellStep {
 public:
  static constexpr int kArrays = 6;

  CellStep(const TensorStep& step, const Primitives& primitives, const TensorRun& run, const CellBlock& block,
           int turn, float* scratch)
      : step_(step),
        recurrence_(std::get<work::Recurrence>(step.work).operation),
        primitives_(primitives),
        run_(run),
        block_(block),
        turn_(turn),
        scratch_(scratch),
        hidden_(static_cast<int>(step.shape[3])),
        steps_(static_cast<int>(step.shape[0]) - recurrence_.states()),
        pitch_(round_up(block.units, kPanel)) {}

  void run() {
    for (int i = 0; i < block_.sequences; ++i) admit(block_.first_sequence + i);
    if (count_ == 0) return;
    const float* result = recurrence_.cell == Cell::kPlain  ? plain()
                          : recurrence_.cell == Cell::kLstm ? lstm()
                                                            : gru();
    for (int i = 0; i < count_; ++i) {
      std::copy_n(result + i * pitch_, block_.units, outputs_[i]);
      if (is_last_[i]) std::copy_n(result + i * pitch_, block_.units, output_row(steps_) + states_[i]);
    }
  }

 private:
  static constexpr int kPanel = op::Recurrence::kPanel;

  [[nodiscard]] float* input(int index) const { return reinterpret_cast<float*>(run_.inputs[index]); }
  [[nodiscard]] ptrdiff_t row_size() const { return step_.shape[1] * step_.shape[2] * hidden_; }
  [[nodiscard]] float* output_row(int row) const {
    return reinterpret_cast<float*>(run_.output) + row * row_size();
  }
  [[nodiscard]] float* array(int index) const { return scratch_ + ptrdiff_t{index} * count_ * pitch_; }
  [[nodiscard]] Rows rows(float* data, const int32_t* offsets) const {
    return {.data = reinterpret_cast<std::byte*>(data),
            .count = count_,
            .columns = block_.units,
            .offsets = offsets};
  }

  // Lists a sequence that is still running, and clears the output of one that is not.
  void admit(int sequence) {
    const int32_t given =
        reinterpret_cast<const int32_t*>(run_.inputs[3])[sequence * step_.inputs[3].strides[0]];
    const int length = std::clamp(given, 0, steps_);
    const ptrdiff_t start = (sequence * step_.shape[2] + block_.direction) * hidden_;
    const ptrdiff_t own = start + block_.first_unit;
    if (turn_ >= length) {
      std::fill_n(output_row(turn_) + own, block_.units, 0.0F);
      for (int state = 0; turn_ == 0 && state < recurrence_.states(); ++state)
        std::fill_n(output_row(steps_ + state) + own, block_.units, 0.0F);
      return;
    }
    const bool runs_back = recurrence_.runs_back && block_.direction == step_.shape[2] - 1;
    const int place = runs_back ? length - 1 - turn_ : turn_;
    const std::vector<int64_t>& strides = step_.inputs[0].strides;
    projections_[count_] = static_cast<int32_t>(place * strides[0] + sequence * strides[1] +
                                                block_.direction * strides[2] + block_.first_unit);
    states_[count_] = static_cast<int32_t>(own);
    previous_[count_] = (turn_ == 0 ? input(2) : output_row(runs_back ? place + 1 : place - 1)) + start;
    outputs_[count_] = output_row(place) + own;
    is_last_[count_++] = turn_ == length - 1;
  }

  void load_projection(int gate, float* to) const {
    const Rows from{.data = run_.inputs[0],
                    .type = step_.inputs[0].type,
                    .count = count_,
                    .columns = block_.units,
                    .offsets = projections_.data()};
    primitives_.load(from.moved(ptrdiff_t{gate} * hidden_), to, pitch_);
  }

  void load_vector(int index, float* to) const {
    const int vectors = recurrence_.cell == Cell::kLstm ? 3 : 1;
    const ptrdiff_t start = ptrdiff_t{block_.direction * vectors + index} * hidden_ + block_.first_unit;
    primitives_.load(rows(input(4) + start, nullptr), to, pitch_);
  }

  void multiply(int gate) const {
    const ptrdiff_t panel =
        ptrdiff_t{block_.direction * recurrence_.gates() + gate} * ceil_div(hidden_, kPanel) +
        block_.first_unit / kPanel;
    primitives_.multiply_states({.states = std::span(previous_).first(count_),
                                 .depth = hidden_,
                                 .weights = input(1) + panel * hidden_ * kPanel,
                                 .panels = pitch_ / kPanel,
                                 .sums = array(gate)});
  }

  // Every other step goes backwards, and so starts with the weights that are still in the cache.
  void multiply_first(int gates) const {
    for (int i = 0; i < gates; ++i) multiply(turn_ % 2 == 0 ? i : gates - 1 - i);
  }

  void apply(const op::Elementwise& operation, const float* x, const float* y, float* result) const {
    primitives_.apply(operation, x, y, nullptr, result, count_ * pitch_);
  }

  void activate(int index, float* values) const {
    if (recurrence_.clip != kInfinity)
      apply({Function::kClip, -recurrence_.clip, recurrence_.clip}, values, nullptr, values);
    apply(recurrence_.activations[index], values, nullptr, values);
  }

  [[nodiscard]] const float* plain() const {
    load_projection(0, array(0));
    multiply(0);
    activate(0, array(0));
    return array(0);
  }

  [[nodiscard]] const float* lstm() const {
    enum Array { kInput, kOutput, kForget, kCandidate, kCell, kSpare };
    for (int gate = 0; gate <= kCandidate; ++gate) load_projection(gate, array(gate));
    multiply_first(kCandidate + 1);
    float* cell = array(kCell);
    float* spare = array(kSpare);
    const Rows cells = rows(output_row(steps_ + 1), states_.data());
    primitives_.load(turn_ == 0 ? rows(input(2) + row_size(), states_.data()) : cells, cell, pitch_);
    const auto open = [&](int gate) {
      if (step_.inputs.size() > 4) {
        load_vector(gate, spare);
        apply({Function::kMul}, spare, cell, spare);
        apply({Function::kAdd}, array(gate), spare, array(gate));
      }
      activate(0, array(gate));
    };
    open(kInput);
    recurrence_.couples_gates ? apply({Function::kAffine, -1, 1}, array(kInput), nullptr, array(kForget))
                              : open(kForget);
    activate(1, array(kCandidate));
    apply({Function::kMul}, array(kForget), cell, cell);
    apply({Function::kMul}, array(kInput), array(kCandidate), spare);
    apply({Function::kAdd}, cell, spare, cell);
    primitives_.store(cell, pitch_, cells);
    open(kOutput);
    apply(recurrence_.activations[2], cell, nullptr, spare);
    apply({Function::kMul}, array(kOutput), spare, spare);
    return spare;
  }

  const float* gru() {
    enum Array { kUpdate, kReset, kCandidate, kState, kSpare };
    const bool resets_first = recurrence_.cell == Cell::kGruResettingFirst;
    float* candidate = array(kCandidate);
    float* state = array(kState);
    float* spare = array(kSpare);
    for (int i = 0; i < count_; ++i)
      std::copy_n(previous_[i] + block_.first_unit, block_.units, state + i * pitch_);
    for (const int gate : {kUpdate, kReset}) load_projection(gate, array(gate));
    resets_first ? load_projection(kCandidate, candidate) : load_vector(0, candidate);
    multiply_first(resets_first ? kCandidate : kCandidate + 1);
    for (const int gate : {kUpdate, kReset}) activate(0, array(gate));
    if (resets_first) {
      apply({Function::kMul}, array(kReset), state, spare);
      for (int i = 0; i < count_; ++i) previous_[i] = spare + i * pitch_;
      multiply(kCandidate);
    } else {
      load_projection(kCandidate, spare);
      apply({Function::kMul}, array(kReset), candidate, candidate);
      apply({Function::kAdd}, spare, candidate, candidate);
    }
    activate(1, candidate);
    apply({Function::kSub}, state, candidate, state);
    apply({Function::kMul}, array(kUpdate), state, state);
    apply({Function::kAdd}, candidate, state, state);
    return state;
  }

  const TensorStep& step_;
  const op::Recurrence& recurrence_;
  const Primitives& primitives_;
  const TensorRun& run_;
  const CellBlock& block_;
  int turn_;
  float* scratch_;
  int hidden_;
  int steps_;
  int pitch_;
  int count_ = 0;
  std::array<int32_t, kMostSequences> projections_{};    // Offsets of the block's first unit.
  std::array<int32_t, kMostSequences> states_{};         // Likewise, in a row of the output.
  std::array<const float*, kMostSequences> previous_{};  // With every unit.
  std::array<float*, kMostSequences> outputs_{};
  std::array<bool, kMostSequences> is_last_{};
};

class RecurrenceKernel final : public TensorKernel {
 public:
  RecurrenceKernel(const work::Recurrence& part, const KernelSetup& setup)
      : TensorKernel(setup), part_(part) {
    // With fewer, a step is over before another core could fetch the state.
    constexpr int64_t kLeastWeightsToShare = 128 * 1024;
    constexpr int kSharedUnits = 32;
    const int64_t hidden = step_.shape[3];
    const int64_t sequences = step_.shape[1] * step_.shape[2];
    shares_steps_ = setup.workers >= 2 * sequences &&
                    part.operation.gates() * hidden * hidden >= kLeastWeightsToShare &&
                    part.operation.cell != Cell::kGruResettingFirst;
    const int64_t for_a_worker = shares_steps_ ? sequences : ceil_div(sequences, setup.workers);
    sequences_ = even_part(step_.shape[1], std::min<int64_t>(for_a_worker, kMostSequences), 1);
    units_ = shares_steps_
                 ? even_part(hidden, std::max<int64_t>(hidden * step_.shape[2] / setup.workers, kSharedUnits),
                             op::Recurrence::kPanel)
                 : static_cast<int>(hidden);
    arrays_ = scratch_.add<float>(CellStep::kArrays * sequences_ *
                                  round_up<size_t>(units_, op::Recurrence::kPanel));
    // Copying them takes about as long as two steps.
    constexpr int kLeastStepsToAlign = 6;
    if (part.count >= kLeastStepsToAlign)
      weight_count_ =
          step_.shape[2] * part.operation.gates() * round_up(hidden, op::Recurrence::kPanel) * hidden;
    weights_ = held_.add<float>(weight_count_);
  }

  void run(const TensorRun& given) const override {
    const TensorRun run = with_aligned_weights(given);
    const auto batch_size = static_cast<int>(step_.shape[1]);
    const auto hidden = static_cast<int>(step_.shape[3]);
    const int groups = ceil_div(batch_size, sequences_);
    const int parts = ceil_div(hidden, units_);
    const int turns = shares_steps_ ? 1 : part_.count;
    // A step is bound by reading its weights, at about eight a cycle.
    const double cycles = flops() / 16 * turns / part_.count;
    for (int first = part_.first; first < part_.first + part_.count; first += turns) {
      run.spread(static_cast<int>(step_.shape[2]) * groups * parts, cycles, Subnormals::kFlush,
                 [&](const Batch& batch, std::byte* scratch) {
                   for (int item = batch.first; item < batch.end; ++item) {
                     const int sequence = item / parts % groups * sequences_;
                     const int unit = item % parts * units_;
                     const CellBlock block{item / parts / groups, sequence,
                                           std::min(sequences_, batch_size - sequence), unit,
                                           std::min(units_, hidden - unit)};
                     for (int turn = first; turn < first + turns; ++turn)
                       CellStep(step_, primitives_, run, block, turn, arrays_.in(scratch)).run();
                   }
                 });
    }
  }

  [[nodiscard]] std::string name() const override { return "recurrence"; }
  [[nodiscard]] double flops() const override {
    const int64_t columns = part_.operation.gates() * round_up(step_.shape[3], op::Recurrence::kPanel);
    return 2.0 * part_.count * static_cast<double>(columns) *
           static_cast<double>(step_.shape[1] * step_.shape[2] * step_.shape[3]);
  }

 private:
  // A tensor may start anywhere, and vectors that straddle cache lines come from L2 at half the speed.
  [[nodiscard]] TensorRun with_aligned_weights(TensorRun run) const {
    if (weight_count_ == 0 || reinterpret_cast<uintptr_t>(run.inputs[1]) % kCacheLineBytes == 0) return run;
    std::copy_n(reinterpret_cast<const float*>(run.inputs[1]), weight_count_, weights_.in(run.held));
    run.inputs[1] = reinterpret_cast<std::byte*>(weights_.in(run.held));
    return run;
  }

  const work::Recurrence& part_;
  bool shares_steps_;
  int sequences_;  // Of a block, like the next.
  int units_;
  Slot<float> arrays_;
  int64_t weight_count_ = 0;
  Slot<float> weights_;
};

}  // namespace

KernelPointer make_kernel(const work::Recurrence& recurrence, const KernelSetup& setup) {
  return std::make_unique<RecurrenceKernel>(recurrence, setup);
}

}  // namespace mf::cpu
