// work::Attention, a panel of queries and a block of keys at a time: Dao and others, "FlashAttention".
// Everything is transposed, so that each lane has a query of its own. Then the softmax needs no sums across
// lanes, and keys and values are the rows of products, which need no packing.
#include <cfloat>
#include <cmath>

#include "backends/cpu/tensor/panels.h"

namespace mf::cpu {
namespace {

// The block's scores, and its keys or values, share L1 with the queries or the sums.
constexpr int kBlockKeys = 48;
// A worker copies all of a head's keys and values once, where they are no more floats than this.
constexpr int64_t kMostKeptFloats = 1 << 20;
// A bias with no more different rows than this is transposed once for all the blocks.
constexpr int kMostSharedBiasRows = 256;

std::vector<int32_t> multiples(int count, int step) {
  std::vector<int32_t> values(count);
  for (int i = 0; i < count; ++i) values[i] = i * step;
  return values;
}

class AttentionKernel final : public TensorKernel {
 public:
  AttentionKernel(const work::Attention& attention, const KernelSetup& setup)
      : TensorKernel(setup),
        attention_(attention),
        outer_(leading_axes(step_.shape, 2)),
        depth_(static_cast<int>(attention.depth)),
        key_count_(static_cast<int>(attention.keys)),
        value_size_(static_cast<int>(step_.shape.back())),
        bias_run_(static_cast<int>(attention.bias_run)),
        panels_(cut_panels(static_cast<int>(step_.shape[outer_.size()]), primitives_.lanes,
                           primitives_.panel_vectors)),
        counting_(multiples(std::max(depth_, value_size_), 1)),
        key_offsets_(multiples(kBlockKeys, depth_)),
        value_offsets_(multiples(kBlockKeys, value_size_)) {
    for (size_t input = 3; input < step_.inputs.size(); ++input) {
      const std::vector<int64_t>& strides = step_.inputs[input].strides;
      Bias bias{.input = input, .outer_stride = strides[strides.size() - 2], .inner_stride = strides.back()};
      bias.outer_rows = bias.outer_stride == 0 ? 1 : key_count_ / bias_run_;
      bias.inner_rows = bias.inner_stride == 0 ? 1 : bias_run_;
      bias.is_shared = bias.outer_rows * bias.inner_rows <= kMostSharedBiasRows;
      bias.rows = scratch_.add<float>((bias.is_shared ? bias.outer_rows * bias.inner_rows : kBlockKeys) *
                                      kMaxPanelColumns);
      biases_.push_back(bias);
    }
  }

  void run(const TensorRun& run) const override {
    const int panels = static_cast<int>(panels_.size());
    const int items = static_cast<int>(element_count(outer_)) * panels;
    run.set_for_all(staged_head_, -1);
    run.spread(items, flops() / (2 * primitives_.lanes), Subnormals::kFlush,
               [&](const Batch& batch, std::byte* scratch) {
                 for (int item = batch.first; item < batch.end; ++item)
                   attend({run, item / panels, panels_[item % panels], scratch});
               });
  }

  [[nodiscard]] std::string name() const override { return "attention"; }
  [[nodiscard]] double flops() const override {
    return 2.0 * static_cast<double>(element_count(outer_)) * key_count_ * (depth_ + value_size_) *
           (panels_.back().first + panels_.back().width);
  }

 private:
  struct Bias {
    size_t input;
    ptrdiff_t outer_stride;
    ptrdiff_t inner_stride;
    // Keys whose biases differ, along each of the two axes.
    int outer_rows = 0;
    int inner_rows = 0;
    bool is_shared = false;
    Slot<float> rows;
  };

  struct Item {
    const TensorRun& run;
    int head;
    const Panel& panel;
    std::byte* scratch;
  };

  // `count` rows of the queries, the output or a bias, `stride` apart, with a column for each of the panel's
  // queries.
  [[nodiscard]] Rows transposed(const Item& item, const Operand& operand, std::byte* data, int count,
                                ptrdiff_t stride) const {
    const Rows rows{data, operand.type, count, item.panel.columns, stride, operand.strides[outer_.size()]};
    return rows.moved(offset_of(item.head, outer_, operand.strides.data()) +
                      item.panel.first * rows.column_stride);
  }

  // Copies keys and values from `first` on, unless the worker has them. In place, their rows would crowd a
  // few of the cache's sets.
  void stage(const Item& item, int first) const {
    if (staged_keys_ == key_count_ && std::exchange(*staged_head_.in(item.scratch), item.head) == item.head)
      return;
    for (const size_t input : {1, 2}) {
      const Operand& operand = step_.inputs[input];
      const Rows rows{item.run.inputs[input], operand.type, std::min(staged_keys_, key_count_ - first),
                      input == 1 ? depth_ : value_size_, operand.strides[outer_.size()]};
      primitives_.load(
          rows.moved(offset_of(item.head, outer_, operand.strides.data()) + first * rows.row_stride),
          (input == 1 ? keys_ : values_).in(item.scratch), rows.columns);
    }
  }

  // Rows [first, first + count) of a bias that has `run` of them along its inner axis.
  void load_bias(const Item& item, const Bias& bias, int run, int first, int count) const {
    float* to = bias.rows.in(item.scratch);
    const Operand& operand = step_.inputs[bias.input];
    std::byte* data = item.run.inputs[bias.input];
    if (run == 1) {
      return primitives_.load(
          transposed(item, operand, data, count, bias.outer_stride).moved(first * bias.outer_stride), to,
          item.panel.width);
    }
    for (const int end = first + count; first < end;) {
      const int length = std::min(end - first, run - first % run);
      const ptrdiff_t offset = first / run * bias.outer_stride + first % run * bias.inner_stride;
      primitives_.load(transposed(item, operand, data, length, bias.inner_stride).moved(offset), to,
                       item.panel.width);
      to += length * item.panel.width;
      first += length;
    }
  }

  void add_rows(const float* biases, float* scores, int count) const {
    if (attention_.bias_masks) return primitives_.mask_scores(biases, scores, count);
    primitives_.apply({Function::kAdd}, scores, biases, nullptr, scores, count);
  }

  void add_bias(const Item& item, const Bias& bias, int first, int count, float* scores) const {
    const int width = item.panel.width;
    const float* rows = bias.rows.in(item.scratch);
    if (!bias.is_shared) {
      load_bias(item, bias, bias_run_, first, count);
      return add_rows(rows, scores, count * width);
    }
    if (bias.outer_rows * bias.inner_rows == key_count_)
      return add_rows(rows + first * width, scores, count * width);
    int outer = first / bias_run_;
    int inner = first % bias_run_;
    for (int key = 0; key < count; ++key, scores += width) {
      const int row = (bias.outer_rows > 1 ? outer * bias.inner_rows : 0) + (bias.inner_rows > 1 ? inner : 0);
      add_rows(rows + row * width, scores, width);
      if (++inner < bias_run_) continue;
      inner = 0;
      ++outer;
    }
  }

  // Of the queries whose totals are NaN, some give each value the weight 0; see op::Attention.
  void zero_weights(const Item& item, float* totals, float* sums) const {
    const int width = item.panel.width;
    float* scores = scores_.in(item.scratch);
    float* zeros = zeros_.in(item.scratch);
    std::fill_n(zeros, value_size_, 0.0F);
    std::array<bool, kMaxPanelColumns> stays_nan{};
    for (int first = 0; first < key_count_; first += kBlockKeys) {
      const int count = std::min(kBlockKeys, key_count_ - first);
      stage(item, first);
      // Zero times a value that is not finite is still NaN.
      const float* values = values_.in(item.scratch) + ptrdiff_t{first % staged_keys_} * value_size_;
      for (int key = 0; key < count; ++key, values += value_size_)
        for (int i = 0; i < value_size_; ++i) zeros[i] += 0 * values[i];
      if (attention_.zeroes_nan) continue;
      std::fill_n(scores, count * width, 0.0F);
      for (const Bias& bias : biases_) add_bias(item, bias, first, count, scores);
      for (int key = 0; key < count; ++key)
        for (int query = 0; query < width; ++query)
          stays_nan[query] |= scores[key * width + query] != -kInfinity;
    }
    for (int query = 0; query < item.panel.columns; ++query) {
      if (!std::isnan(totals[query]) || stays_nan[query]) continue;
      totals[query] = 0;
      for (ptrdiff_t i = 0; i < value_size_; ++i) sums[i * width + query] = zeros[i];
    }
  }

  void attend(const Item& item) const {
    const int width = item.panel.width;
    float* queries = queries_.in(item.scratch);
    float* scores = scores_.in(item.scratch);
    float* sums = sums_.in(item.scratch);
    alignas(kCacheLineBytes) std::array<float, kMaxPanelColumns> maxima;
    alignas(kCacheLineBytes) std::array<float, kMaxPanelColumns> totals{};
    maxima.fill(-FLT_MAX);

    primitives_.load(transposed(item, step_.inputs[0], item.run.inputs[0], depth_, 1), queries, width);
    primitives_.apply({Function::kMul, attention_.scale}, queries, nullptr, nullptr, queries, depth_ * width);
    for (const Bias& bias : biases_)
      if (bias.is_shared) load_bias(item, bias, bias.inner_rows, 0, bias.outer_rows * bias.inner_rows);

    for (int first = 0; first < key_count_; first += kBlockKeys) {
      const int count = std::min(kBlockKeys, key_count_ - first);
      stage(item, first);
      const ptrdiff_t place = first % staged_keys_;
      const auto* keys = reinterpret_cast<std::byte*>(keys_.in(item.scratch) + place * depth_);
      const auto* values = reinterpret_cast<std::byte*>(values_.in(item.scratch) + place * value_size_);
      const ptrdiff_t key_bytes = ptrdiff_t{count} * depth_ * ptrdiff_t{sizeof(float)};
      primitives_.multiply({.input = keys,
                            .rows = key_offsets_.data(),
                            .steps = counting_.data(),
                            .count = count,
                            .depth = depth_,
                            .columns = width,
                            .weights = queries,
                            .start = kZeroBias.data(),
                            .output = rows_in_scratch(scores, count, width, width),
                            .ahead = values,
                            .ahead_bytes = key_bytes / depth_ * value_size_});
      for (const Bias& bias : biases_) add_bias(item, bias, first, count, scores);
      primitives_.softmax_block(
          {scores, count, width, maxima.data(), totals.data(), sums, first == 0 ? 0 : value_size_});
      primitives_.multiply({.input = values,
                            .rows = counting_.data(),
                            .steps = value_offsets_.data(),
                            .count = value_size_,
                            .depth = count,
                            .columns = width,
                            .weights = scores,
                            .start = first == 0 ? kZeroBias.data() : sums,
                            .start_pitch = first == 0 ? 0 : width,
                            .output = rows_in_scratch(sums, value_size_, width, width),
                            .ahead = keys + key_bytes,
                            .ahead_bytes = key_bytes});
    }

    if (std::any_of(totals.begin(), totals.begin() + item.panel.columns,
                    [](float x) { return std::isnan(x); }))
      zero_weights(item, totals.data(), sums);
    for (float& total : totals) total = total == 0 ? 0 : 1 / total;
    for (float* row = sums; row != sums + value_size_ * width; row += width)
      for (int query = 0; query < width; ++query) row[query] *= totals[query];
    primitives_.store(sums, width, transposed(item, step_.output, item.run.output, value_size_, 1));
  }

  const work::Attention& attention_;
  Shape outer_;
  int depth_;
  int key_count_;
  int value_size_;
  int bias_run_;
  std::vector<Panel> panels_;
  std::vector<int32_t> counting_;
  std::vector<int32_t> key_offsets_;
  std::vector<int32_t> value_offsets_;
  std::vector<Bias> biases_;
  Slot<float> queries_ = scratch_.add<float>(size_t{kMaxPanelColumns} * depth_);
  Slot<float> scores_ = scratch_.add<float>(size_t{kMaxPanelColumns} * kBlockKeys);
  Slot<float> sums_ = scratch_.add<float>(size_t{kMaxPanelColumns} * value_size_);
  Slot<float> zeros_ = scratch_.add<float>(value_size_);
  int staged_keys_ =
      int64_t{key_count_} * (depth_ + value_size_) <= kMostKeptFloats ? key_count_ : kBlockKeys;
  Slot<float> keys_ = scratch_.add<float>(static_cast<size_t>(staged_keys_) * depth_);
  Slot<float> values_ = scratch_.add<float>(static_cast<size_t>(staged_keys_) * value_size_);
  Slot<int> staged_head_ = scratch_.add<int>(1);
};

}  // namespace

KernelPointer make_kernel(const work::Attention& attention, const KernelSetup& setup) {
  return std::make_unique<AttentionKernel>(attention, setup);
}

}  // namespace mf::cpu
