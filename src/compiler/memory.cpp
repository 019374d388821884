#include "compiler/tiling.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "compiler/occupancy.h"
#include "compiler/regions.h"

namespace mf {
namespace {

// A value holds its allocation from the first of these steps to the last, both included.
struct LiveRange {
  int value = 0;
  uint64_t bytes = 0;
  int first = 0;
  int last = 0;
};

// Sub-tiles and tiles are loops: what is filled or read across their iterations lives for the whole loop.
std::vector<LiveRange> find_live_ranges(const Plan& plan) {
  std::vector<LiveRange> by_value(plan.values.size());
  for (const Segment& segment : plan.segments) {
    const std::vector<Extent> in_tile = largest_windows(plan, segment.first(), segment.end(), segment.tile);
    for (const FusionGroup& group : segment.groups) {
      const std::vector<Extent> in_subtile = largest_windows(plan, group.first, group.end, group.subtile);
      const auto is_inner = [&](int id) {
        return std::ranges::count(&plan.steps[group.first], &plan.steps[group.end - 1], id, &Step::output) !=
               0;
      };
      for (int index = group.first; index < group.end; ++index) {
        const Step& step = plan.steps[index];
        for (const int id : step.inputs) {
          const bool is_blocked = plan.values[id].kind == ValueKind::kBlocked;
          const int last = is_inner(id) ? index : (is_blocked ? group.end : segment.end()) - 1;
          by_value[id].last = std::max(by_value[id].last, last);
        }
        const int id = step.output;
        const PlanValue& value = plan.values[id];
        if (value.is_bound_image() || value.is_bound_tensor()) continue;
        const Extent whole = in_tile[index - segment.first()];
        const Extent piece = is_inner(id) ? in_subtile[index - group.first] : whole;
        const Extent window{std::min(whole.width, piece.width), std::min(whole.height, piece.height)};
        const int first =
            is_inner(id) ? index : (value.kind == ValueKind::kBlocked ? group.first : segment.first());
        // A tensor lives from the first of the steps that write it.
        by_value[id] = {.value = id,
                        .bytes = round_up(window_bytes(plan, value, window), plan.target.value_alignment),
                        .first = by_value[id].bytes != 0 ? by_value[id].first : first,
                        .last = value.binding >= 0 ? static_cast<int>(plan.steps.size()) : index};
      }
    }
  }
  std::erase_if(by_value, [](const LiveRange& live_range) { return live_range.bytes == 0; });
  return by_value;
}

// For each value, those that a step reads while writing it or writes while reading it.
std::vector<std::vector<int>> find_neighbours(const Plan& plan) {
  std::vector<std::vector<int>> neighbours(plan.values.size());
  for (const Step& step : plan.steps) {
    for (const int input : step.inputs) {
      neighbours[input].push_back(step.output);
      neighbours[step.output].push_back(input);
    }
  }
  return neighbours;
}

void drop_empty_buffers(Plan& plan) {
  std::vector<int> numbers;
  numbers.reserve(plan.buffer_bytes.size());
  int next = 0;
  for (const uint64_t bytes : plan.buffer_bytes) numbers.push_back(bytes != 0 ? next++ : -1);
  for (PlanValue& value : plan.values) {
    if (value.allocation.buffer >= 0) value.allocation.buffer = numbers[value.allocation.buffer];
  }
  std::erase(plan.buffer_bytes, 0);
}

}  // namespace

void allocate_values(Plan& plan, std::span<const uint64_t> existing) {
  for (PlanValue& value : plan.values) value.allocation = {};
  plan.buffer_bytes.assign(existing.size(), 0);
  std::vector<LiveRange> live_ranges = find_live_ranges(plan);
  const std::vector<std::vector<int>> neighbours = find_neighbours(plan);
  // Largest first: the small ones then fill the gaps.
  std::ranges::stable_sort(live_ranges, std::ranges::greater(), &LiveRange::bytes);
  std::vector<Occupancy> buffers(existing.size(), Occupancy(static_cast<int>(plan.steps.size())));
  for (const LiveRange& live_range : live_ranges) {
    Allocation allocation{.buffer = 0, .bytes = live_range.bytes};
    for (; allocation.buffer < static_cast<int>(plan.buffer_bytes.size()); ++allocation.buffer) {
      const auto is_there = [&](int other) {
        return plan.values[other].allocation.buffer == allocation.buffer;
      };
      if (!plan.target.may_read_and_write_one_buffer &&
          std::ranges::any_of(neighbours[live_range.value], is_there))
        continue;
      const uint64_t offset =
          buffers[allocation.buffer].find_gap(live_range.first, live_range.last, live_range.bytes);
      const uint64_t room = allocation.buffer < std::ssize(existing) ? existing[allocation.buffer]
                                                                     : plan.target.max_buffer_bytes;
      if (offset + live_range.bytes > room) continue;
      allocation.offset = offset;
      break;
    }
    if (allocation.buffer == std::ssize(buffers)) {
      plan.buffer_bytes.push_back(0);
      buffers.emplace_back(static_cast<int>(plan.steps.size()));
    }
    buffers[allocation.buffer].take(live_range.first, live_range.last, allocation.offset, allocation.bytes);
    plan.buffer_bytes[allocation.buffer] =
        std::max(plan.buffer_bytes[allocation.buffer], allocation.offset + allocation.bytes);
    plan.values[live_range.value].allocation = allocation;
  }
  drop_empty_buffers(plan);
}

uint64_t Plan::working_bytes() const { return std::reduce(buffer_bytes.begin(), buffer_bytes.end()); }

}  // namespace mf
