#include "compiler/planner.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "compiler/regions.h"
#include "compiler/tiling.h"

namespace mf {
namespace {

Readers find_readers(const Plan& plan) {
  Readers readers(plan.values.size());
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    for (const int input : plan.steps[step].inputs) readers[input].push_back(step);
  }
  return readers;
}

bool is_tiled(const Plan& plan, const Step& last) {
  return (plan.values[last.output].kind == ValueKind::kImage && !runs_whole(last.operation)) ||
         std::holds_alternative<UnpackStep>(last.operation);
}

// A segment ends with each step whose output is not a blocked tensor, and no blocked tensor may cross that
// line.
std::vector<int> find_segment_ends(const Plan& plan) {
  const Readers readers = find_readers(plan);
  std::vector<int> ends;
  int last_reader = 0;
  for (int index = 0; index < static_cast<int>(plan.steps.size()); ++index) {
    const Step& step = plan.steps[index];
    if (plan.values[step.output].kind == ValueKind::kBlocked) {
      last_reader = std::max(last_reader, readers[step.output].back());
    } else if (last_reader > index) {
      fail(Fault::kUnsupported, "a blocked tensor made before '", step.name, "' is read after it");
    } else {
      ends.push_back(index + 1);
    }
  }
  return ends;
}

void lay_out(Plan& plan, const std::vector<int>& segment_ends, Extent tile, uint64_t subtile_bytes,
             const TileLimits& limits) {
  const Readers readers = find_readers(plan);
  plan.segments.clear();
  int first = 0;
  for (const int end : segment_ends) {
    Extent own = output_extent(plan, plan.steps[end - 1]);
    if (is_tiled(plan, plan.steps[end - 1]))
      own = {std::min(own.width, tile.width), std::min(own.height, tile.height)};
    plan.segments.push_back({form_fusion_groups(plan, readers, first, end, own, subtile_bytes), own});
    first = end;
  }
  allocate_values(plan, limits.existing_buffers);
}

uint64_t largest_bindable_bytes(const Target& target) {
  return std::min(target.max_value_bytes, target.max_buffer_bytes);
}

uint64_t bound_bytes(const PlanValue& value) {
  return value.is_bound_tensor() || value.constant ? value.tensor_bytes() : value.allocation.bytes;
}

const PlanValue* find_unbindable_value(const Plan& plan) {
  const auto found = std::ranges::find_if(plan.values, [&](const PlanValue& value) {
    return bound_bytes(value) > largest_bindable_bytes(plan.target);
  });
  return found != plan.values.end() ? &*found : nullptr;
}

// Smaller sub-tiles cost less time than smaller tiles, so they are tried first: down to a quarter of the
// limit, since two are alive at once beside the whole values. Much under a megabyte, halos dominate.
bool fit_subtiles(Plan& plan, const std::vector<int>& segment_ends, Extent tile, const TileLimits& limits) {
  const uint64_t max_working_bytes = limits.max_working_bytes;
  constexpr uint64_t kSmallestSubtileBytes = 1 << 20;
  uint64_t subtile_bytes = std::min({plan.target.subtile_bytes, largest_bindable_bytes(plan.target) / 2,
                                     std::max(max_working_bytes, kSmallestSubtileBytes)});
  for (;; subtile_bytes /= 2) {
    lay_out(plan, segment_ends, tile, subtile_bytes, limits);
    if (plan.working_bytes() <= max_working_bytes && find_unbindable_value(plan) == nullptr) return true;
    if (subtile_bytes <= std::max(max_working_bytes / 4, kSmallestSubtileBytes)) return false;
  }
}

// The next shorter side that divides `whole` evenly, or `side` itself if there is none.
int shorter_side(int whole, int side, int min_side) {
  for (int count = ceil_div(whole, side) + 1; side > min_side; ++count) {
    const int shorter = std::max(round_up(ceil_div(whole, count), kTileMultiple), min_side);
    if (shorter < side) return shorter;
    if (shorter == kTileMultiple) break;
  }
  return side;
}

Extent smaller_tile(Extent image, Extent tile, int min_side) {
  if (tile.width >= tile.height) return {shorter_side(image.width, tile.width, min_side), tile.height};
  return {tile.width, shorter_side(image.height, tile.height, min_side)};
}

}  // namespace

void plan_tiles(Plan& plan, const TileLimits& limits) {
  const std::vector<int> segment_ends = find_segment_ends(plan);
  Extent image{1, 1};
  for (const Step& step : plan.steps) {
    if (!is_tiled(plan, step)) continue;
    const Extent whole = output_extent(plan, step);
    image = {std::max(image.width, whole.width), std::max(image.height, whole.height)};
  }
  for (Extent tile = image;;) {
    const Extent smaller = smaller_tile(image, tile, limits.min_side);
    const bool is_smallest = smaller == tile;
    if (tile.area() <= limits.max_pixels || is_smallest) {
      if (fit_subtiles(plan, segment_ends, tile, limits) || is_smallest) break;
    }
    tile = smaller;
  }
  if (const PlanValue* value = find_unbindable_value(plan)) {
    fail(Fault::kUnsupported, "'", value->name, "' needs ", bound_bytes(*value),
         " bytes, but the device can bind at most ", largest_bindable_bytes(plan.target));
  }
}

}  // namespace mf
