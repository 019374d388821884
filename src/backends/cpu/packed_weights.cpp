#include "backends/cpu/packed_weights.h"

#include <algorithm>

namespace mf::cpu {

ConvTable::ConvTable(const Plan& plan, PanelShape shape) : steps(plan.steps.size()) {
  for (size_t index = 0; index < steps.size(); ++index) {
    const auto* conv = std::get_if<ConvStep>(&plan.steps[index].operation);
    if (conv == nullptr) continue;
    const ConvLayout layout(*conv, shape);
    steps[index] = {layout, packed_floats, packed_floats + layout.bias_offset()};
    packed_floats += layout.packed_floats();
    scratch_floats = std::max(scratch_floats, layout.scratch_floats());
  }
}

Memory pack_weights(const Plan& plan, const ConvTable& table, Team& team) {
  // Enough that two workers seldom write to neighbouring cache lines.
  constexpr int kRowsPerBatch = 8;
  Memory memory(table.packed_floats * sizeof(float));
  for (size_t index = 0; index < table.steps.size(); ++index) {
    if (!table.steps[index]) continue;
    const auto& conv = std::get<ConvStep>(plan.steps[index].operation);
    const ConvLayout& layout = table.steps[index]->layout;
    float* packed = memory.floats() + table.steps[index]->weights_offset;
    pack_bias(conv, layout, packed);
    const int rows = layout.fine_depth + layout.coarse_depth;
    team.for_each_batch(rows, kRowsPerBatch, Subnormals::kFlush, [&](const Batch& batch) {
      for (int row = batch.first; row < batch.end; ++row) pack_weight_row(conv, layout, row, packed);
    });
  }
  return memory;
}

}  // namespace mf::cpu
