#include "backends/gpu/tensor/launches.h"

#include <algorithm>
#include <numeric>

namespace mf::gpu {

const Operand& operand_at(const TensorStep& step, int slot) {
  return slot == kOutputSlot ? step.output : step.inputs[slot - kFirstInputSlot];
}

int alignment_of(const Operand& operand, const Shape& shape, int inner) {
  if (operand.strides[inner] != 1) return 1;
  int64_t alignment = std::gcd(operand.offset, kRunBytes);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (axis != inner && shape[axis] > 1) alignment = std::gcd(alignment, operand.strides[axis]);
  }
  return narrow(alignment);
}

int power_of_two(int64_t value, int least, int most) {
  return narrow(std::bit_ceil(static_cast<uint64_t>(std::clamp<int64_t>(value, least, most))));
}

int32_t format_bits(int slot, ElementType type, bool is_aligned) {
  // Four 64-bit elements are more than one load.
  return (static_cast<int>(type) | (is_aligned && type != ElementType::kInt64 ? 8 : 0)) << (4 * slot);
}

LaunchWriter::LaunchWriter(const TensorStep& step, const std::string& code) {
  use(code);
  result_.kernel.meets_non_finite = true;
  for (int slot = 0; slot < slot_count(step); ++slot)
    result_.kernel.constants[id::kFormats] |= format_bits(slot, operand_at(step, slot).type, false);
}

void LaunchWriter::set_aligned(int slot, bool is_aligned) {
  int32_t& formats = result_.kernel.constants[id::kFormats];
  formats |= format_bits(slot, static_cast<ElementType>(formats >> (4 * slot) & 7), is_aligned);
}

void LaunchWriter::set_epilogue(const work::Epilogue& epilogue) {
  set(id::kActivation, epilogue.activation.function);
  set(id::kResidual, epilogue.residual);
}

void LaunchWriter::set_matrices(const StandardShape& shape, int rows, int columns) {
  // A square share loads the fewest matrices for its products.
  const auto down = [&](int column_groups) { return rows / shape.rows * column_groups / shape.subgroups(); };
  const auto across = [&](int column_groups) { return columns / shape.columns / column_groups; };
  int column_groups = 1;
  while (column_groups < shape.subgroups() && across(column_groups) > 2 * down(column_groups))
    column_groups *= 2;
  shape.specialize(result_.kernel);
  set(id::kRows, down(column_groups));
  set(id::kTiles, across(column_groups));
  set(id::kStagedColumnGroups, column_groups);
}

void LaunchWriter::take_addresses(int lanes, std::vector<int> slots) {
  constexpr int kFirstAddressWord = 24;
  result_.kernel.subgroup_size = lanes;
  result_.addresses = {kFirstAddressWord, std::move(slots)};
}

std::array<uint32_t, 3> LaunchWriter::linear_groups(int64_t count) {
  // As group_number counts them.
  constexpr int64_t kAcross = 4096;
  if (count > kAcross * kMostGroups)
    fail(Fault::kUnsupported, "it needs ", count, " workgroups, but a launch has at most ",
         kAcross * kMostGroups);
  return {static_cast<uint32_t>(std::min(count, kAcross)), static_cast<uint32_t>(ceil_div(count, kAcross)),
          1};
}

}  // namespace mf::gpu
