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

size_t most_launches_a_tile(const Plan& plan, const Segment& segment) {
  const std::vector<Extent> windows = largest_windows(plan, segment.first(), segment.end(), segment.tile);
  size_t count = 0;
  for (const FusionGroup& group : segment.groups) {
    const Extent window = windows[group.end - 1 - segment.first()];
    count += static_cast<size_t>(group.end - group.first) * ceil_div(window.width, group.subtile.width) *
             ceil_div(window.height, group.subtile.height);
  }
  return count;
}

}  // namespace

std::vector<Tile> list_tiles(const Plan& plan) {
  std::vector<Tile> tiles;
  for (size_t index = 0; index < plan.segments.size(); ++index) {
    const Segment& segment = plan.segments[index];
    const Extent whole = output_extent(plan, plan.steps[segment.end() - 1]);
    for_each_piece(whole.rect(), segment.tile,
                   [&](const Rect& rect) { tiles.push_back({static_cast<int>(index), rect}); });
  }
  return tiles;
}

size_t most_launches(const Plan& plan, size_t tiles) {
  std::vector<size_t> by_segment;
  by_segment.reserve(plan.segments.size());
  for (const Segment& segment : plan.segments) by_segment.push_back(most_launches_a_tile(plan, segment));
  size_t whole = 0;
  size_t largest = 0;
  for (const Tile& tile : list_tiles(plan)) {
    whole += by_segment[tile.segment];
    largest = std::max(largest, by_segment[tile.segment]);
  }
  return std::max(whole, tiles * largest);
}

Scheduler::Scheduler(const Plan& plan)
    : plan_(plan), tiles_(list_tiles(plan)), tile_windows_(plan.values.size()), windows_(plan.values.size()) {
  extents_.reserve(plan.steps.size());
  for (const Step& step : plan.steps) extents_.push_back(output_extent(plan, step));
  value_extents_.reserve(plan.values.size());
  for (const PlanValue& value : plan.values) value_extents_.push_back(value.extent);
  for (const Segment& segment : plan.segments) launches_.reserve(most_launches_a_tile(plan, segment));
}

void Scheduler::resize(Extent image) {
  if (std::exchange(image_, image) == image) return;
  for (size_t id = 0; id < value_extents_.size(); ++id) {
    if (plan_.values[id].kind == ValueKind::kImage) value_extents_[id] = image;
  }
  for (size_t index = 0; index < extents_.size(); ++index) {
    const Step& step = plan_.steps[index];
    const auto* image_op = std::get_if<op::Image>(&step.operation);
    if (plan_.values[step.output].kind != ValueKind::kImage)
      value_extents_[step.output] =
          image_op != nullptr ? (*image_op)->extent_for(image) : infer_extent(step, value_extents_);
    extents_[index] = value_extents_[step.output];
  }
  tiles_.clear();
  for (int segment = 0; segment < std::ssize(plan_.segments); ++segment) {
    const Extent whole = extent_of(segment);
    const Extent most = plan_.segments[segment].tile;
    for_each_piece(whole.rect(), {even_side(whole.width, most.width), even_side(whole.height, most.height)},
                   [&](const Rect& rect) { tiles_.push_back({segment, rect}); });
  }
}

std::span<const Launch> Scheduler::launches(const Tile& tile) {
  const Segment& segment = plan_.segments[tile.segment];
  launches_.clear();
  if (runs_whole(plan_.steps[segment.first()].operation)) {
    launches_.push_back({.step = segment.first(), .region = tile.rect});
    return launches_;
  }
  infer_windows(plan_, extents_, segment.first(), segment.end(), tile.rect, tile_windows_);
  for (const FusionGroup& group : segment.groups) {
    const Rect whole = tile_windows_[plan_.steps[group.end - 1].output];
    for_each_piece(whole, group.subtile, [&](const Rect& subtile) { add_subtile(group, subtile); });
  }
  return launches_;
}

void Scheduler::add_subtile(const FusionGroup& group, const Rect& subtile) {
  const int result = plan_.steps[group.end - 1].output;
  for (int index = group.first; index < group.end; ++index)
    for (const int id : plan_.steps[index].inputs) windows_[id] = tile_windows_[id];
  infer_windows(plan_, extents_, group.first, group.end, subtile, windows_);
  auto view = [&](int id) {
    if (plan_.values[id].kind != ValueKind::kBlocked)
      return view_of(plan_, plan_.values[id], value_extents_[id].rect());
    return view_of(plan_, plan_.values[id], id == result ? tile_windows_[id] : windows_[id]);
  };
  for (int index = group.first; index < group.end; ++index) {
    const Step& step = plan_.steps[index];
    Launch launch{.step = index, .region = windows_[step.output], .output = view(step.output)};
    for (size_t input = 0; input < step.inputs.size(); ++input)
      launch.inputs.at(input) = view(step.inputs[input]);
    if (!launch.region.empty()) launches_.push_back(launch);
  }
}

}  // namespace mf
