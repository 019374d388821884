#include "compiler/schedule.h"

#include <utility>

#include "base/arithmetic.h"
#include "compiler/regions.h"

namespace mf {
namespace {

template <class Visit>
void for_each_piece(const Rect& whole, Extent piece, const Visit& visit) {
  for (int y = whole.y0; y < whole.y1; y += piece.height) {
    for (int x = whole.x0; x < whole.x1; x += piece.width) {
      visit(intersection({x, y, x + piece.width, y + piece.height}, whole));
    }
  }
}

// As few pieces as `most` allows, and about equal.
int even_side(int whole, int most) {
  return std::min(round_up(ceil_div(whole, ceil_div(whole, most)), kTileMultiple), most);
}

size_t most_launches_a_tile(const Plan& plan, const Stage& stage) {
  const std::vector<Extent> windows = largest_windows(plan, stage.first(), stage.end(), stage.tile);
  size_t count = 0;
  for (const Chain& chain : stage.chains) {
    const Extent window = windows[chain.end - 1 - stage.first()];
    count += static_cast<size_t>(chain.end - chain.first) * ceil_div(window.width, chain.block.width) *
             ceil_div(window.height, chain.block.height);
  }
  return count;
}

}  // namespace

std::vector<Tile> list_tiles(const Plan& plan) {
  std::vector<Tile> tiles;
  for (size_t index = 0; index < plan.stages.size(); ++index) {
    const Stage& stage = plan.stages[index];
    const Extent whole = output_extent(plan, plan.steps[stage.end() - 1]);
    for_each_piece(whole.rect(), stage.tile,
                   [&](const Rect& rect) { tiles.push_back({static_cast<int>(index), rect}); });
  }
  return tiles;
}

size_t most_launches(const Plan& plan, size_t tiles) {
  std::vector<size_t> by_stage;
  by_stage.reserve(plan.stages.size());
  for (const Stage& stage : plan.stages) by_stage.push_back(most_launches_a_tile(plan, stage));
  size_t whole = 0;
  size_t largest = 0;
  for (const Tile& tile : list_tiles(plan)) {
    whole += by_stage[tile.stage];
    largest = std::max(largest, by_stage[tile.stage]);
  }
  return std::max(whole, tiles * largest);
}

Scheduler::Scheduler(const Plan& plan)
    : plan_(plan), tiles_(list_tiles(plan)), tile_windows_(plan.values.size()), windows_(plan.values.size()) {
  extents_.reserve(plan.steps.size());
  for (const Step& step : plan.steps) extents_.push_back(output_extent(plan, step));
  value_extents_.reserve(plan.values.size());
  for (const PlanValue& value : plan.values) value_extents_.push_back(value.extent);
  for (const Stage& stage : plan.stages) launches_.reserve(most_launches_a_tile(plan, stage));
}

void Scheduler::resize(Extent image) {
  if (std::exchange(image_, image) == image) return;
  for (size_t id = 0; id < value_extents_.size(); ++id) {
    if (plan_.values[id].kind == ValueKind::kImage) value_extents_[id] = image;
  }
  for (size_t index = 0; index < extents_.size(); ++index) {
    const Step& step = plan_.steps[index];
    const auto* stage = std::get_if<op::Image>(&step.operation);
    if (plan_.values[step.output].kind != ValueKind::kImage)
      value_extents_[step.output] =
          stage != nullptr ? (*stage)->extent_for(image) : infer_extent(step, value_extents_);
    extents_[index] = value_extents_[step.output];
  }
  tiles_.clear();
  for (int stage = 0; stage < std::ssize(plan_.stages); ++stage) {
    const Extent whole = extent_of(stage);
    const Extent most = plan_.stages[stage].tile;
    for_each_piece(whole.rect(), {even_side(whole.width, most.width), even_side(whole.height, most.height)},
                   [&](const Rect& rect) { tiles_.push_back({stage, rect}); });
  }
}

std::span<const Launch> Scheduler::launches(const Tile& tile) {
  const Stage& stage = plan_.stages[tile.stage];
  launches_.clear();
  if (runs_whole(plan_.steps[stage.first()].operation)) {
    launches_.push_back({.step = stage.first(), .region = tile.rect});
    return launches_;
  }
  infer_windows(plan_, extents_, stage.first(), stage.end(), tile.rect, tile_windows_);
  for (const Chain& chain : stage.chains) {
    const Rect whole = tile_windows_[plan_.steps[chain.end - 1].output];
    for_each_piece(whole, chain.block, [&](const Rect& block) { add_block(chain, block); });
  }
  return launches_;
}

void Scheduler::add_block(const Chain& chain, const Rect& block) {
  const int result = plan_.steps[chain.end - 1].output;
  for (int index = chain.first; index < chain.end; ++index)
    for (const int id : plan_.steps[index].inputs) windows_[id] = tile_windows_[id];
  infer_windows(plan_, extents_, chain.first, chain.end, block, windows_);
  auto view = [&](int id) {
    if (plan_.values[id].kind != ValueKind::kFeatures)
      return view_of(plan_, plan_.values[id], value_extents_[id].rect());
    return view_of(plan_, plan_.values[id], id == result ? tile_windows_[id] : windows_[id]);
  };
  for (int index = chain.first; index < chain.end; ++index) {
    const Step& step = plan_.steps[index];
    Launch launch{.step = index, .region = windows_[step.output], .output = view(step.output)};
    for (size_t input = 0; input < step.inputs.size(); ++input)
      launch.inputs.at(input) = view(step.inputs[input]);
    if (!launch.region.empty()) launches_.push_back(launch);
  }
}

}  // namespace mf
