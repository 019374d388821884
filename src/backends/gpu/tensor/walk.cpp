#include "backends/gpu/tensor/walk.h"

#include <algorithm>

namespace mf::gpu {
namespace {

bool are_multiples_of_four(std::span<const Walk::Record> axes, int slot) {
  return std::ranges::all_of(
      axes, [&](const Walk::Record& axis) { return axis.number == 1 || axis.slots[slot] % kQuad == 0; });
}

}  // namespace

Walk::Walk(const TensorStep& step, size_t rank, int width) : records(1 + std::max<size_t>(rank, 1)) {
  for (int slot = 0; slot < slot_count(step); ++slot) {
    const Operand& operand = operand_at(step, slot);
    records[0].slots[slot] = narrow(operand.offset);
    for (size_t i = 0; i < rank; ++i) records[rank - i].slots[slot] = narrow(operand.strides[i]);
  }
  for (size_t i = 0; i < rank; ++i) {
    records[rank - i].number = narrow(step.shape[i]);
    records[0].number *= narrow(ceil_div<int64_t>(step.shape[i], i + 1 == rank ? width : 1));
  }
}

bool Walk::has_aligned_runs(int slot) const {
  return innermost().slots[slot] == 1 && records[0].slots[slot] % kQuad == 0 &&
         are_multiples_of_four(std::span(records).subspan(2), slot);
}

bool Walk::has_aligned_places(int slot) const {
  return records[0].slots[slot] % kQuad == 0 && are_multiples_of_four(std::span(records).subspan(1), slot);
}

void Walk::store(LaunchWriter& launch) const {
  launch.set(id::kRank, rank());
  launch.store(records);
}

void Walk::describe_runs(LaunchWriter& launch) const {
  int broadcasts = 0;
  for (int slot = 0; slot < kWeightsSlot; ++slot) broadcasts |= innermost().slots[slot] == 0 ? 1 << slot : 0;
  launch.set(id::kBroadcasts, broadcasts);
  launch.set(id::kIsRagged, innermost().number % kQuad != 0);
}

WalkParameters::WalkParameters(const Walk& walk, const std::array<int32_t, 8>& kernel_own) : own(kernel_own) {
  std::copy_n(walk.records.begin(), std::min(walk.records.size(), records.size()), records.begin());
}

}  // namespace mf::gpu
