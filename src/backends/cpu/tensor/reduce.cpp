#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cpu/tensor/chunks.h"
#include "backends/cpu/tensor/elements.h"

namespace mf::cpu {
namespace {

using Kind = op::Reduce::Kind;

// What the kernels share: the reduced positions, numbered in order, and walked in runs along the last axis.
class ReduceKernel : public TensorKernel {
 public:
  ReduceKernel(const work::Reduce& reduce, const KernelSetup& setup)
      : TensorKernel(setup),
        reduce_(reduce),
        strides_(step_.inputs[0].strides.data() + step_.shape.size()),
        positions_(static_cast<int>(element_count(reduce.extents))),
        run_length_(reduce.extents.empty() ? 1 : static_cast<int>(reduce.extents.back())),
        run_stride_(reduce.extents.empty() ? 1 : step_.inputs[0].strides.back()) {}

 protected:
  // Calls visit(position, offset, length) for runs of at most `longest` that cover [first, end).
  template <class Visit>
  void for_each_run(int first, int end, int longest, const Visit& visit) const {
    while (first < end) {
      const int length = std::min({end - first, run_length_ - first % run_length_, longest});
      visit(first, offset_of(first, reduce_.extents, strides_), length);
      first += length;
    }
  }

  // The operand at position `index` of the result, and the `columns` - 1 that follow.
  [[nodiscard]] Rows at(const Operand& operand, std::byte* data, int index, int columns = 1) const {
    const Rows rows{.data = data,
                    .type = operand.type,
                    .columns = columns,
                    .column_stride = operand.strides[step_.shape.size() - 1]};
    return rows.moved(offset_of(index, step_.shape, operand.strides.data()));
  }
  [[nodiscard]] Rows along_run(Rows rows, ptrdiff_t offset, int length) const {
    rows.columns = length;
    rows.column_stride = run_stride_;
    return rows.moved(offset);
  }

  const work::Reduce& reduce_;
  const int64_t* strides_;
  int positions_;
  int run_length_;
  ptrdiff_t run_stride_;
};

class ArgMaxKernel final : public ReduceKernel {
 public:
  using ReduceKernel::ReduceKernel;

  void run(const TensorRun& run) const override {
    const auto results = static_cast<int>(element_count(step_.shape));
    run.spread(results, 2.0 * results * positions_, Subnormals::kKeep,
               [&](const Batch& batch, std::byte* scratch) {
                 for (int index = batch.first; index < batch.end; ++index) {
                   const Rows input = at(step_.inputs[0], run.inputs[0], index);
                   const int64_t result = is_float(input.type) ? find_largest(input, floats_.in(scratch))
                                                               : find_largest(input, integers_.in(scratch));
                   store_integers(&result, at(step_.output, run.output, index));
                 }
               });
  }

  [[nodiscard]] std::string name() const override { return "argmax"; }

 private:
  void load(const Rows& rows, float* values) const { primitives_.load(rows, values, rows.columns); }
  static void load(const Rows& rows, int64_t* values) { load_integers(rows, values); }

  template <class Value>
  int64_t find_largest(const Rows& input, Value* values) const {
    Value largest = 0;
    int place = 0;
    for_each_run(0, positions_, kChunkElements, [&](int position, ptrdiff_t offset, int length) {
      load(along_run(input, offset, length), values);
      if (position == 0) largest = values[0];
      for (int i = 0; i < length; ++i) {
        const bool is_larger = values[i] > largest;
        largest = is_larger ? values[i] : largest;
        place = is_larger ? position + i : place;
      }
    });
    return place;
  }

  Slot<float> floats_ = scratch_.add<float>(kChunkElements);
  Slot<int64_t> integers_ = scratch_.add<int64_t>(kChunkElements);
};

// Integers and bools. Short reductions go across neighbouring results, and long ones along their runs.
class IntegerReduceKernel final : public ReduceKernel {
 public:
  using ReduceKernel::ReduceKernel;

  void run(const TensorRun& run) const override {
    // Unsigned, so that it wraps around.
    const auto bits = [](int64_t value) { return static_cast<uint64_t>(value); };
    switch (reduce_.kind) {
      case Kind::kMin: return reduce(run, INT64_MAX, [](int64_t all, int64_t x) { return std::min(all, x); });
      case Kind::kMax: return reduce(run, INT64_MIN, [](int64_t all, int64_t x) { return std::max(all, x); });
      case Kind::kProduct: return reduce(run, 1, [&](int64_t all, int64_t x) { return bits(all) * bits(x); });
      case Kind::kSquares:
        return reduce(run, 0, [&](int64_t all, int64_t x) { return bits(all) + bits(x) * bits(x); });
      default: return reduce(run, 0, [&](int64_t all, int64_t x) { return bits(all) + bits(x); });
    }
  }

  [[nodiscard]] std::string name() const override { return "integer reduce"; }

 private:
  template <class Combine>
  void reduce(const TensorRun& run, int64_t neutral, const Combine& combine) const {
    const auto row_length = static_cast<int>(step_.shape.back());
    const int width = run_length_ < kMaxLanes ? kChunkElements : 1;
    const int groups_per_row = ceil_div(row_length, width);
    const auto results = static_cast<int>(element_count(step_.shape));
    const auto reduce_group = [&](int group, int64_t* values, int64_t* totals) {
      const int column = group % groups_per_row * width;
      const int first = group / groups_per_row * row_length + column;
      const int columns = std::min(width, row_length - column);
      const Rows input = at(step_.inputs[0], run.inputs[0], first, columns);
      std::fill_n(totals, columns, neutral);
      const int longest = columns == 1 ? kChunkElements : 1;
      for_each_run(0, positions_, longest, [&](int /*position*/, ptrdiff_t offset, int length) {
        load_integers(columns == 1 ? along_run(input, offset, length) : input.moved(offset), values);
        if (columns == 1) {
          totals[0] = std::accumulate(values, values + length, totals[0], combine);
        } else {
          std::transform(totals, totals + columns, values, totals, combine);
        }
      });
      store_integers(totals, at(step_.output, run.output, first, columns));
    };
    run.spread(results / row_length * groups_per_row, 1.0 * results * positions_, Subnormals::kKeep,
               [&](const Batch& batch, std::byte* scratch) {
                 for (int group = batch.first; group < batch.end; ++group)
                   reduce_group(group, values_.in(scratch), totals_.in(scratch));
               });
  }

  Slot<int64_t> values_ = scratch_.add<int64_t>(kChunkElements);
  Slot<int64_t> totals_ = scratch_.add<int64_t>(kChunkElements);
};

// Lanes run along the reduced axis where that is dense and long, and otherwise across neighbouring results.
// A group is such a stretch of results. Where there are few groups, their positions are cut into parts.
class FloatReduceKernel final : public ReduceKernel {
 public:
  FloatReduceKernel(const work::Reduce& reduce, const KernelSetup& setup)
      : ReduceKernel(reduce, setup), row_length_(static_cast<int>(step_.shape.back())) {
    const bool has_long_runs = run_stride_ == 1 && run_length_ >= kMaxLanes;
    width_ = has_long_runs ? 1 : even_part(row_length_, kWidestGroup, kMaxLanes);
    groups_per_row_ = ceil_div(row_length_, width_);
    groups_ = static_cast<int>(element_count(step_.shape) / row_length_) * groups_per_row_;
    // Enough for many threads, whatever their real number: the parts decide the rounding.
    constexpr int64_t kWantedItems = 64;
    constexpr int64_t kLeastPartElements = 16384;
    const int64_t parts = std::min(kWantedItems / groups_, int64_t{positions_} * width_ / kLeastPartElements);
    part_length_ =
        even_part(positions_, ceil_div<int64_t>(positions_, std::max<int64_t>(parts, 1)), kMaxLanes);
    parts_ = ceil_div(positions_, part_length_);
    if (parts_ > 1) partials_ = held_.add<float>(static_cast<size_t>(groups_) * parts_ * width_);
  }

  void run(const TensorRun& run) const override {
    constexpr double kCyclesPerItem = 100;
    const double cycles = groups_ * (kCyclesPerItem * parts_ + 2.0 * positions_ * width_ / primitives_.lanes);
    float* partials = partials_.in(run.held);
    run.spread(groups_ * parts_, cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      for (int item = batch.first; item < batch.end; ++item) {
        const Group group = locate(item / parts_);
        float* totals = reduce_part(run, group, item % parts_, scratch);
        if (parts_ == 1) {
          finish(run, group, totals);
        } else {
          std::copy_n(totals, group.columns, partials + item * width_);
        }
      }
    });
    if (parts_ == 1) return;
    run.spread(groups_, 0, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      for (int index = batch.first; index < batch.end; ++index) {
        const Group group = locate(index);
        finish(run, group, merge(partials + index * parts_ * width_, parts_, group.columns, width_, scratch));
      }
    });
  }

  [[nodiscard]] std::string name() const override { return width_ == 1 ? "reduce rows" : "reduce columns"; }

 private:
  static constexpr int kWidestGroup = 256;
  // A run's elements. It is summed on its own before it joins the total, which bounds the rounding error.
  static constexpr int kRunElements = 4096;

  struct Group {
    int first;
    int columns;
  };

  [[nodiscard]] Group locate(int group) const {
    const int column = group % groups_per_row_ * width_;
    return {group / groups_per_row_ * row_length_ + column, std::min(width_, row_length_ - column)};
  }

  [[nodiscard]] Kind merging_kind() const {
    return reduce_.kind == Kind::kSquares ? Kind::kSum : reduce_.kind;
  }

  float* merge(const float* totals, int count, int columns, int pitch, std::byte* scratch) const {
    float* merged = merged_.in(scratch);
    std::fill_n(merged, columns, neutral_element(reduce_.kind));
    primitives_.reduce_columns({merging_kind(), totals, count, columns, pitch, nullptr, merged});
    return merged;
  }

  float* reduce_part(const TensorRun& run, const Group& group, int part, std::byte* scratch) const {
    const Rows input = at(step_.inputs[0], run.inputs[0], group.first, group.columns);
    float* centres = centres_.in(scratch);
    if (step_.inputs.size() > 1) {
      primitives_.load(at(step_.inputs[1], run.inputs[1], group.first, group.columns), centres,
                       group.columns);
    } else {
      std::fill_n(centres, group.columns, 0.0F);
    }
    const int first = part * part_length_;
    const int end = first + std::min(part_length_, positions_ - first);
    return width_ == 1 ? reduce_along(input, first, end, scratch) : reduce_across(input, first, end, scratch);
  }

  float* reduce_along(const Rows& input, int first, int end, std::byte* scratch) const {
    float* totals = totals_.in(scratch);
    int count = 0;
    for_each_run(first, end, kRunElements, [&](int /*position*/, ptrdiff_t offset, int length) {
      const Rows rows = along_run(input, offset, length);
      const float total =
          primitives_.reduce_row(reduce_.kind, as_floats(rows, scratch), length, *centres_.in(scratch));
      if (count == kChunkElements)
        totals[0] = primitives_.reduce_row(merging_kind(), totals, std::exchange(count, 1), 0);
      totals[count++] = total;
    });
    if (count > 1) totals[0] = primitives_.reduce_row(merging_kind(), totals, count, 0);
    return totals;
  }

  // Several short rows are taken as one long one, which fills whole vectors.
  float* reduce_across(const Rows& input, int first, int end, std::byte* scratch) const {
    const int columns = input.columns;
    int fold = kMaxLanes / std::gcd(columns, kMaxLanes);
    while (fold * columns < kMaxPanelColumns) fold *= 2;
    if (fold * columns > kChunkElements || run_length_ < 4 * fold) fold = 1;
    const int width = fold * columns;
    float* centres = centres_.in(scratch);
    float* totals = totals_.in(scratch);
    for (int i = columns; i < width; i += columns) std::copy_n(centres, columns, centres + i);
    std::fill_n(totals, width, neutral_element(reduce_.kind));

    for_each_run(
        first, end, kRunElements / width * fold, [&](int /*position*/, ptrdiff_t offset, int length) {
          Rows rows = input.moved(offset);
          rows.count = length;
          rows.row_stride = run_stride_;
          if (fold == 1 && rows.type == ElementType::kFloat32 && rows.column_stride == 1)
            return primitives_.reduce_columns(
                {reduce_.kind, rows.floats(), length, columns, run_stride_, centres, totals});
          const float* data = as_floats(rows, scratch);
          primitives_.reduce_columns({reduce_.kind, data, length / fold, width, width, centres, totals});
          primitives_.reduce_columns(
              {reduce_.kind, data + length / fold * width, 1, length % fold * columns, 0, centres, totals});
        });
    return fold == 1 ? totals : merge(totals, fold, columns, columns, scratch);
  }

  const float* as_floats(const Rows& rows, std::byte* scratch) const {
    if (rows.is_dense_floats()) return rows.floats();
    primitives_.load(rows, values_.in(scratch), rows.columns);
    return values_.in(scratch);
  }

  void finish(const TensorRun& run, const Group& group, float* totals) const {
    if (merging_kind() == Kind::kSum)
      for (int i = 0; i < group.columns; ++i) totals[i] *= reduce_.scale;
    primitives_.store(totals, group.columns, at(step_.output, run.output, group.first, group.columns));
  }

  int row_length_;
  int width_ = 1;
  int groups_per_row_ = 1;
  int groups_ = 1;
  int part_length_ = 1;
  int parts_ = 1;
  Slot<float> partials_;
  Slot<float> values_ = scratch_.add<float>(kRunElements);
  Slot<float> centres_ = scratch_.add<float>(kChunkElements);
  Slot<float> totals_ = scratch_.add<float>(kChunkElements);
  Slot<float> merged_ = scratch_.add<float>(kWidestGroup);
};

}  // namespace

KernelPointer make_kernel(const work::Reduce& reduce, const KernelSetup& setup) {
  if (reduce.kind == Kind::kArgMax) return std::make_unique<ArgMaxKernel>(reduce, setup);
  if (!is_float(setup.step.inputs[0].type)) return std::make_unique<IntegerReduceKernel>(reduce, setup);
  return std::make_unique<FloatReduceKernel>(reduce, setup);
}

}  // namespace mf::cpu
