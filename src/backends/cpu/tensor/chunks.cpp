#include "backends/cpu/tensor/chunks.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace mf::cpu {
namespace {

// Fewer than this are moved faster one by one, through a table, than as part of a vector.
constexpr int kFewestColumns = 6;

// Rows that are too short for vectors may still be moved whole.
bool moves_short_rows(const TensorStep& step, const Operand& operand) {
  const size_t rank = step.shape.size();
  if (rank < 2 || step.shape[rank - 2] < kChunkElements / kFewestColumns) return false;
  const int64_t row_stride = operand.strides[rank - 2];
  if (operand.strides.back() != 1)
    return row_stride == 1 && operand.type == ElementType::kFloat32 && step.shape.back() == kColors;
  return row_stride == 0 || row_stride == step.shape.back() || size_of(operand.type) == 1;
}

}  // namespace

Chunks::Chunks(const TensorStep& step) : shape_(step.shape), block_(step.shape.size(), 1) {
  for (const Operand& input : step.inputs) accesses_.push_back({&input});
  accesses_.push_back({&step.output});
  has_columns_ = shape_.back() >= kFewestColumns || std::ranges::all_of(accesses_, [&](const Access& access) {
                   return moves_short_rows(step, *access.operand);
                 });
  if (!has_columns_ || !choose_tiles()) choose_runs();
  for (size_t axis = 0; axis < shape_.size(); ++axis) counts_.push_back(ceil_div(shape_[axis], block_[axis]));
  count_ = static_cast<int>(element_count(counts_));
  for (Access& access : accesses_) access = plan_access(*access.operand);
}

// Where an input is transposed, chunks are near square, so that both ends use whole cache lines.
bool Chunks::choose_tiles() {
  constexpr int64_t kSide = 32;
  const size_t last = shape_.size() - 1;
  for (const Access& access : accesses_) {
    const std::vector<int64_t>& strides = access.operand->strides;
    if (std::abs(strides[last]) <= 1) continue;
    for (size_t axis = 0; axis < last; ++axis) {
      if (strides[axis] != 1 || shape_[axis] == 1) continue;
      block_[last] = std::min(shape_[last], kChunkElements / std::min(shape_[axis], kSide));
      block_[axis] = std::min(shape_[axis], kChunkElements / block_[last]);
      // Such a tile may be too small to pay, if the two axes are short.
      if (block_[last] * block_[axis] >= kChunkElements / 8) return true;
      block_[axis] = 1;
    }
  }
  return false;
}

// As many whole inner axes as fit, and a part of the next.
void Chunks::choose_runs() {
  int64_t inner = 1;
  for (size_t axis = shape_.size(); axis-- > 0;) {
    const int64_t room = kChunkElements / inner;
    if (shape_[axis] > room) {
      // Whole vectors keep the chunks of dense tensors aligned.
      const int64_t unit = kMaxLanes / std::gcd(inner, int64_t{kMaxLanes});
      block_[axis] = room >= unit ? room / unit * unit : room;
      return;
    }
    block_[axis] = shape_[axis];
    inner *= shape_[axis];
  }
}

Chunks::Access Chunks::plan_access(const Operand& operand) const {
  const Shape row_extents = leading_axes(block_, has_columns_ ? 1 : 0);
  Access access{&operand};
  access.row_offsets.resize(element_count(row_extents));
  bool is_even = true;
  for (int row = 0; row < std::ssize(access.row_offsets); ++row) {
    access.row_offsets[row] = static_cast<int32_t>(offset_of(row, row_extents, operand.strides.data()));
    if (row == 1) access.row_stride = access.row_offsets[row];
    is_even = is_even && access.row_offsets[row] == row * access.row_stride;
  }
  if (is_even) access.row_offsets = std::vector<int32_t>();
  return access;
}

void Chunks::locate(int index, const TensorRun& run, Chunk& chunk) const {
  const size_t rank = shape_.size();
  std::array<int64_t, kMaxRank> corner;
  int rows = 1;
  int columns = 1;
  for (size_t axis = rank; axis-- > 0;) {
    const auto count = static_cast<int>(counts_[axis]);
    corner[axis] = 0;
    if (count > 1) {
      corner[axis] = index % count * block_[axis];
      index /= count;
    }
    // Only the outermost axis of the rows is ever cut short, so a short chunk's rows begin the table.
    (has_columns_ && axis + 1 == rank ? columns : rows) *=
        static_cast<int>(std::min(block_[axis], shape_[axis] - corner[axis]));
  }
  for (size_t i = 0; i < accesses_.size(); ++i) {
    const Access& access = accesses_[i];
    const Operand& operand = *access.operand;
    const bool is_output = i + 1 == accesses_.size();
    ptrdiff_t offset = 0;
    for (size_t axis = 0; axis < rank; ++axis) offset += corner[axis] * operand.strides[axis];
    (is_output ? chunk.output : chunk.inputs[i]) =
        Rows{.data = (is_output ? run.output : run.inputs[i]) +
                     offset * static_cast<ptrdiff_t>(size_of(operand.type)),
             .type = operand.type,
             .count = rows,
             .columns = columns,
             .row_stride = access.row_stride,
             .column_stride = has_columns_ ? operand.strides.back() : 1,
             .offsets = access.row_offsets.empty() ? nullptr : access.row_offsets.data()};
  }
}

}  // namespace mf::cpu
