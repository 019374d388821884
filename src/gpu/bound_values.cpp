#include "gpu/bound_values.h"

#include "base/arithmetic.h"

namespace mf::gpu {

bool touches_bound_value(const Plan& plan, const Step& step) {
  const auto is_bound = [&](int id) {
    return plan.values[id].is_bound_image() || plan.values[id].is_bound_tensor();
  };
  return is_bound(step.output) || std::ranges::any_of(step.inputs, is_bound);
}

std::pair<uint64_t, uint64_t> narrow_to_range(Image& image, const Target& target, const std::string& name) {
  const auto alignment = static_cast<int64_t>(target.value_alignment);
  const int64_t start = image.first_byte() / alignment * alignment;
  const uint64_t bytes = round_up<uint64_t>(image.end_byte() - start, sizeof(uint32_t));
  if (bytes > target.max_value_bytes) {
    fail(Fault::kUnsupported, "the image '", name, "' spans ", bytes,
         " bytes, but the device can bind at most ", target.max_value_bytes);
  }
  image.offset -= start;
  return {start, bytes};
}

int written_channels(const Plan& plan, const Step& step, std::span<const Binding> bindings) {
  const auto channels = [&](const PlanValue& value) {
    return value.binding >= 0 ? bindings[value.binding].image.channels : value.channels;
  };
  const int all = channels(plan.values[step.output]);
  if (is_nss_stage(step.operation)) return all;
  const auto* conv = std::get_if<ConvStep>(&step.operation);
  const op::Decode& decode = conv != nullptr ? *conv->decode : std::get<op::Decode>(step.operation);
  const PlanValue& last = plan.values[step.inputs.back()];
  return last.kind == ValueKind::kImage && channels(last) > decode.alpha_channel ? all : std::min(all, 3);
}

}  // namespace mf::gpu
