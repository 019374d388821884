#include "denoise/sized_denoise.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "denoise/denoise_graph.h"
#include "graph/transfer.h"
#include "runtime/frames.h"
#include "runtime/smaller_tiles.h"

namespace mf {
namespace {

bool has_tensors(const Plan& plan) {
  return std::ranges::count(plan.values, ValueKind::kTensor, &PlanValue::kind) != 0;
}

std::shared_ptr<Plan> make_plan(const Device& device, const DenoiseSettings& settings) {
  auto plan =
      std::make_shared<Plan>(plan_steps(build_denoise_graph(settings), device.target(settings.precision)));
  // Tensors live from one slice of a job to the next.
  plan->may_use_scratch = !has_tensors(*plan);
  TileLimits limits;
  if (settings.max_memory_bytes != 0) {
    limits.max_working_bytes =
        settings.max_memory_bytes - std::min(settings.max_memory_bytes, device.fixed_bytes(*plan));
  }
  if (const Frames* frames = device.frames();
      frames != nullptr && frames->limits().scratch_bytes != 0 && plan->may_use_scratch)
    limits.max_working_bytes = std::min(limits.max_working_bytes, frames->limits().scratch_bytes);
  plan_smaller_tiles(*plan, limits, settings.memory_halvings);
  return plan;
}

// As few pieces as `most` allows, and about equal.
int even_side(int whole, int most) {
  return std::min(round_up(ceil_div(whole, ceil_div(whole, most)), kPaddingMultiple), most);
}

}  // namespace

SizedDenoise::SizedDenoise(Device& device, const DenoiseSettings& settings)
    : plan_(make_plan(device, settings)),
      size_(settings.extent),
      main_padding_multiple_(main_padding_multiple(settings)),
      can_shrink_(!has_tensors(*plan_)),
      tiles_(list_tiles(*plan_)),
      slicer_(*plan_),
      runner_(device.create_runner(plan_)) {
  planned_extents_.reserve(plan_->values.size());
  for (const PlanValue& value : plan_->values) planned_extents_.push_back(value.extent);
}

bool SizedDenoise::serves(Extent size) const {
  return can_shrink_ ? size.width <= size_.width && size.height <= size_.height : size == size_;
}

void SizedDenoise::resize(Extent size) {
  if (!can_shrink_) return;
  for (PlanValue& value : plan_->values) {
    if (value.kind == ValueKind::kImage) value.extent = size;
  }
  tiles_.clear();
  const auto count = static_cast<int>(plan_->stages.size());
  for (int stage = 0; stage < count; ++stage)
    resize_stage(stage, size, stage == count - 1 ? main_padding_multiple_ : kPaddingMultiple);
}

void SizedDenoise::resize_stage(int index, Extent size, int padding_multiple) {
  const Stage& stage = plan_->stages[index];
  const auto scaled = [&](int planned, int side, int planned_side) {
    return static_cast<int>(int64_t{planned} * round_up(side, padding_multiple) /
                            round_up(planned_side, padding_multiple));
  };
  for (int step = stage.first(); step < stage.end(); ++step) {
    const int id = plan_->steps[step].output;
    PlanValue& value = plan_->values[id];
    if (value.kind == ValueKind::kFeatures) {
      value.extent = {scaled(planned_extents_[id].width, size.width, size_.width),
                      scaled(planned_extents_[id].height, size.height, size_.height)};
    } else if (std::holds_alternative<op::CellLuminance>(plan_->steps[step].operation)) {
      value.extent = {ceil_div(size.width, exposure::kCellSize), ceil_div(size.height, exposure::kCellSize)};
    }
  }
  const Extent whole = plan_->values[plan_->steps[stage.end() - 1].output].extent;
  const Extent tile{even_side(whole.width, stage.tile.width), even_side(whole.height, stage.tile.height)};
  for (int y = 0; y < whole.height; y += tile.height) {
    for (int x = 0; x < whole.width; x += tile.width)
      tiles_.push_back({index, intersection({x, y, x + tile.width, y + tile.height}, whole.rect())});
  }
}

}  // namespace mf
