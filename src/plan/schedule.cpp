#include "plan/schedule.h"

#include "base/arithmetic.h"
#include "plan/regions.h"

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

size_t most_launches(const Plan& plan, const Stage& stage) {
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

Scheduler::Scheduler(const Plan& plan)
    : plan_(plan), tile_windows_(plan.values.size()), windows_(plan.values.size()) {
  for (const Stage& stage : plan.stages) launches_.reserve(most_launches(plan, stage));
}

std::span<const Launch> Scheduler::launches(const Tile& tile) {
  const Stage& stage = plan_.stages[tile.stage];
  launches_.clear();
  if (runs_whole(plan_.steps[stage.first()].operation)) {
    launches_.push_back({.step = stage.first(), .region = tile.rect});
    return launches_;
  }
  infer_windows(plan_, stage.first(), stage.end(), tile.rect, tile_windows_);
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
  infer_windows(plan_, chain.first, chain.end, block, windows_);
  auto view = [&](int id) {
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
