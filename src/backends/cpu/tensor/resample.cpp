// work::Resample, a line at a time. A line runs along the last axis if that is resampled. Otherwise it runs
// along the one before, and each of its pixels is a stretch of the last. Taps on the axes outside the line
// are combined first, over whole lines of the source.
#include <algorithm>
#include <numeric>
#include <span>

#include "backends/cpu/tensor/elements.h"
#include "backends/cpu/tensor/tensor_kernel.h"
#include "compiler/fill.h"

namespace mf::cpu {
namespace {

using Axis = op::Resample::Axis;
using Combine = op::Resample::Combine;
constexpr int32_t kFill = op::Resample::kFill;

class ResampleKernel : public TensorKernel {
 public:
  ResampleKernel(const op::Resample& operation, const KernelSetup& setup)
      : TensorKernel(setup), operation_(operation), fill_(fill_element(operation.fill, step_.output.type)) {
    const int last = static_cast<int>(step_.shape.size()) - 1;
    const int axis =
        last == 0 || (!operation.axes.empty() && operation.axes.back().axis == last) ? last : last - 1;
    outer_.assign(step_.shape.begin(), step_.shape.begin() + axis);
    outer_strides_ = step_.inputs[0].strides;
    positions_ = static_cast<int>(step_.shape[axis]);
    columns_ = axis == last ? 1 : static_cast<int>(step_.shape[last]);
    line_ = {.axis = axis, .indices = std::vector<int32_t>(positions_)};
    std::iota(line_.indices.begin(), line_.indices.end(), 0);
    for (const Axis& table : operation.axes) {
      outer_strides_[table.axis] = 0;
      if (table.axis == axis) {
        line_ = table;
      } else {
        outer_tables_.push_back(&table);
      }
    }
    source_positions_ = std::max(std::ranges::max(line_.indices) + 1, 1);
    // A line stays in L2. With few lines, narrower ones give the threads something to share.
    constexpr int kManyLines = 16;
    const int budget = element_count(outer_) >= kManyLines ? 64 * 1024 : 8 * 1024;
    width_ = even_part(columns_, std::max(budget / std::max(source_positions_, positions_), kMaxPanelColumns),
                       kMaxLanes);
  }

  void run(const TensorRun& run) const final {
    const int blocks = ceil_div(columns_, width_);
    const int items = static_cast<int>(element_count(outer_)) * blocks;
    const double cycles = 3.0 * items * positions_ * line_.taps * ceil_div(width_, primitives_.lanes);
    run.spread(items, cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      for (int item = batch.first; item < batch.end; ++item) {
        const int line = item / blocks;
        const int column = item % blocks * width_;
        const Rows output = line_of(step_.output, run.output, positions_, column)
                                .moved(offset_of(line, outer_, step_.output.strides.data()));
        const Rows source = line_of(step_.inputs[0], run.inputs[0], source_positions_, column)
                                .moved(offset_of(line, outer_, outer_strides_.data()));
        const OuterTaps taps = outer_taps(line);
        if (taps[0].indices[0] == kFill || taps[1].indices[0] == kFill) {
          fill(output);
        } else {
          resample(source, taps, output, scratch);
        }
      }
    });
  }

 protected:
  // Those of one position on one axis.
  struct Taps {
    static constexpr int32_t kOnlyIndex = 0;
    static constexpr float kOnlyWeight = 1;
    int count = 1;
    const int32_t* indices = &kOnlyIndex;
    const float* weights = &kOnlyWeight;
    ptrdiff_t stride = 0;

    [[nodiscard]] ptrdiff_t offset(int tap) const { return indices[tap] * stride; }
  };
  using OuterTaps = std::array<Taps, 2>;

  virtual void resample(const Rows& source, const OuterTaps& taps, const Rows& output,
                        std::byte* scratch) const = 0;

  void fill(const Rows& output) const {
    const Rows value{
        const_cast<std::byte*>(fill_.bytes.data()), output.type, output.count, output.columns, 0, 0};
    if (!output.is_dense() || std::ranges::count(fill_.bytes, fill_.bytes[0]) != std::ssize(fill_.bytes))
      return copy_rows(primitives_, value, output);
    std::fill_n(output.data, output.size() * size_of(output.type), fill_.bytes[0]);
  }

  const op::Resample& operation_;
  Axis line_;
  int positions_ = 0;
  int source_positions_ = 0;
  int width_ = 0;

 private:
  [[nodiscard]] Rows line_of(const Operand& operand, std::byte* data, int positions, int column) const {
    const ptrdiff_t column_stride = columns_ == 1 ? 1 : operand.strides.back();
    return Rows{data,
                operand.type,
                positions,
                std::min(width_, columns_ - column),
                operand.strides[line_.axis],
                column_stride}
        .moved(column * column_stride);
  }

  [[nodiscard]] OuterTaps outer_taps(int line) const {
    OuterTaps taps;
    for (size_t i = 0; i < outer_tables_.size(); ++i) {
      const Axis& table = *outer_tables_[i];
      std::array<int64_t, kMaxRank> entries{};
      entries[table.axis] = table.taps;
      const ptrdiff_t entry = offset_of(line, outer_, entries.data());
      taps[i] = {table.taps, &table.indices[entry],
                 table.weights.empty() ? &Taps::kOnlyWeight : &table.weights[entry],
                 step_.inputs[0].strides[table.axis]};
    }
    return taps;
  }

  Shape outer_;
  std::vector<int64_t> outer_strides_;  // The input's, with 0 where a table says where to read.
  std::vector<const Axis*> outer_tables_;
  int columns_ = 0;
  Tensor fill_;
};

// Copies elements of one type.
class PickKernel final : public ResampleKernel {
 public:
  PickKernel(const op::Resample& operation, const KernelSetup& setup) : ResampleKernel(operation, setup) {
    // Shorter stretches of neighbours are not worth a call of their own.
    constexpr int kShortestRun = 8;
    const std::vector<int32_t>& indices = line_.indices;
    for (const int32_t index : indices)
      offsets_.push_back(static_cast<int32_t>(index * step_.inputs[0].strides[line_.axis]));
    for (int first = 0, end = 1; first < positions_; first = end++) {
      Segment::Kind kind = Segment::kFilled;
      if (indices[first] != kFill) {
        while (end < positions_ && indices[end] == indices[end - 1] + 1) ++end;
        kind = end - first >= kShortestRun ? Segment::kRun : Segment::kScattered;
      }
      if (kind == Segment::kRun || segments_.empty() || segments_.back().kind != kind)
        segments_.push_back({kind, first, 0});
      segments_.back().count += end - first;
    }
  }

  [[nodiscard]] std::string name() const override { return "pick"; }

 private:
  struct Segment {
    enum Kind { kFilled, kRun, kScattered } kind;
    int first;
    int count;
  };

  void resample(const Rows& source, const OuterTaps& taps, const Rows& output,
                std::byte* /*scratch*/) const override {
    const Rows line = source.moved(taps[0].offset(0) + taps[1].offset(0));
    Rows scattered = line;
    scattered.offsets = offsets_.data();
    for (const Segment& segment : segments_) {
      const Rows target = output.part(segment.first, segment.count);
      if (segment.kind == Segment::kFilled) {
        fill(target);
      } else {
        copy_rows(primitives_,
                  segment.kind == Segment::kRun ? line.part(line_.indices[segment.first], segment.count)
                                                : scattered.part(segment.first, segment.count),
                  target);
      }
    }
  }

  std::vector<int32_t> offsets_;
  std::vector<Segment> segments_;
};

// Sums and maxima, in floats.
class BlendKernel final : public ResampleKernel {
 public:
  BlendKernel(const op::Resample& operation, const KernelSetup& setup)
      : ResampleKernel(operation, setup),
        takes_maximum_(operation.combine != Combine::kSum),
        pieces_(cut_line()),
        blended_(scratch_.add<float>(longest(&Piece::sources) * width_)),
        converted_(scratch_.add<float>(std::max(longest(&Piece::sources), longest(&Piece::count)) * width_)) {
    if (line_.weights.empty() && !takes_maximum_) line_.weights.assign(line_.indices.size(), 1);
  }

  [[nodiscard]] std::string name() const override {
    return operation_.combine == Combine::kMax ? "max pool" : "resample";
  }

 private:
  // Some of a line's positions, and those of the source that they read.
  struct Piece {
    int first;
    int count;
    int first_source;
    int sources;
  };

  // Leaves each piece's indices counted from its first source.
  std::vector<Piece> cut_line() {
    // Longer than an image's row. A signal's line would otherwise take each thread hundreds of megabytes.
    constexpr int kMostPositions = 8192;
    // Pixels of many channels come in pieces that stay in L1 between the two axes.
    constexpr int kPieceFloats = 2048;
    constexpr int kLeastPositions = 16;
    const int most_positions =
        width_ == 1 ? kMostPositions : std::max(kPieceFloats / width_, kLeastPositions);
    std::vector<Piece> pieces;
    for (int first = 0; first < positions_; first += most_positions) {
      const int count = std::min(most_positions, positions_ - first);
      const std::span indices = std::span(line_.indices).subspan(entry(first), entry(count));
      const int32_t last = std::max(std::ranges::max(indices), 0);
      int32_t least = last;
      for (const int32_t index : indices) least = index == kFill ? least : std::min(least, index);
      for (int32_t& index : indices) index -= index == kFill ? 0 : least;
      pieces.push_back({first, count, least, last - least + 1});
    }
    return pieces;
  }

  [[nodiscard]] size_t entry(int position) const { return static_cast<size_t>(position) * line_.taps; }
  [[nodiscard]] size_t longest(int Piece::* length) const {
    return std::ranges::max(pieces_, {}, length).*length;
  }

  void resample(const Rows& source, const OuterTaps& taps, const Rows& output,
                std::byte* scratch) const override {
    for (const Piece& piece : pieces_) {
      blend(source.part(piece.first_source, piece.sources), taps, entry(piece.first),
            output.part(piece.first, piece.count), scratch);
    }
  }

  void blend(const Rows& source, const OuterTaps& taps, size_t first_entry, const Rows& output,
             std::byte* scratch) const {
    float* blended = blended_.in(scratch);
    float* converted = converted_.in(scratch);
    const bool starts_with_two =
        takes_maximum_ && taps[0].count > 1 && taps[1].count == 1 && source.is_dense_floats();
    if (starts_with_two) {
      const auto line = [&](int tap) { return source.floats() + taps[0].offset(tap) + taps[1].offset(0); };
      primitives_.apply({Function::kMax}, line(0), line(1), nullptr, blended, source.size());
    }
    for (int i = starts_with_two ? 2 : 0; i < taps[0].count; ++i) {
      for (int j = 0; j < taps[1].count; ++j) {
        const Rows line = source.moved(taps[0].offset(i) + taps[1].offset(j));
        if (!line.is_dense_floats()) primitives_.load(line, converted, line.columns);
        const float weight = takes_maximum_ ? 1 : taps[0].weights[i] * taps[1].weights[j];
        primitives_.blend_line(line.is_dense_floats() ? line.floats() : converted,
                               takes_maximum_ ? nullptr : &weight, i + j == 0, blended, line.size());
      }
    }
    const bool ends_in_place = output.type == ElementType::kFloat32 && output.column_stride == 1;
    primitives_.resample_line({.source = blended,
                               .indices = &line_.indices[first_entry],
                               .weights = takes_maximum_ ? nullptr : &line_.weights[first_entry],
                               .positions = output.count,
                               .taps = line_.taps,
                               .columns = output.columns,
                               .fill = static_cast<float>(operation_.fill),
                               .output = ends_in_place ? output.floats() : converted,
                               .output_stride = ends_in_place ? output.row_stride : output.columns});
    if (!ends_in_place) primitives_.store(converted, output.columns, output);
  }

  bool takes_maximum_;  // Of one tap, for a pick between two types.
  std::vector<Piece> pieces_;
  Slot<float> blended_;
  Slot<float> converted_;
};

}  // namespace

KernelPointer make_kernel(const work::Resample& resample, const KernelSetup& setup) {
  if (resample.operation.combine == Combine::kPick && setup.step.inputs[0].type == setup.step.output.type)
    return std::make_unique<PickKernel>(resample.operation, setup);
  return std::make_unique<BlendKernel>(resample.operation, setup);
}

}  // namespace mf::cpu
