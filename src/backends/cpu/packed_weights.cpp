#include "backends/cpu/packed_weights.h"

#include <algorithm>
#include <tuple>

namespace mf::cpu {
namespace {

bool packs_alike(const Step& first, const Step& second) {
  const auto* one = std::get_if<ConvStep>(&first.operation);
  const auto* other = std::get_if<ConvStep>(&second.operation);
  if (one == nullptr || other == nullptr) return one == other;
  const auto fields = [](const ConvStep& conv) {
    return std::tie(conv.coarse_channels, conv.fine_channels, conv.output_channels, conv.pool, conv.bias,
                    conv.weights);
  };
  return fields(*one) == fields(*other);
}

}  // namespace

ConvTable::ConvTable(const Plan& plan, PanelShape shape) : steps(plan.steps.size()) {
  for (size_t index = 0; index < steps.size(); ++index) {
    const auto* conv = std::get_if<ConvStep>(&plan.steps[index].operation);
    if (conv == nullptr) continue;
    const ConvLayout layout(*conv, shape);
    steps[index] = {layout, packed_floats};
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

std::shared_ptr<const Memory> SharedWeights::get(const std::shared_ptr<const Plan>& plan,
                                                 const ConvTable& table, Team& team) {
  Known& known = *known_;
  const std::scoped_lock lock(known.mutex);
  std::erase_if(known.entries, [](const auto& entry) { return entry.expired(); });
  for (const std::weak_ptr<const Packed>& entry : known.entries) {
    const std::shared_ptr<const Packed> packed = entry.lock();
    if (packed && std::ranges::equal(packed->plan->steps, plan->steps, packs_alike))
      return {packed, &packed->memory};
  }
  const auto packed = std::make_shared<const Packed>(plan, pack_weights(*plan, table, team));
  known.entries.push_back(packed);
  return {packed, &packed->memory};
}

}  // namespace mf::cpu
