#include "backends/cpu/shared_weights.h"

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
