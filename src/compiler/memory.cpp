#include "compiler/memory.h"

#include <algorithm>
#include <numeric>

#include "base/arithmetic.h"
#include "compiler/occupancy.h"
#include "compiler/regions.h"

namespace mf {
namespace {

// A value holds its place from the first of these steps to the last, both included.
struct Tenant {
  int value = 0;
  uint64_t bytes = 0;
  int first = 0;
  int last = 0;
};

// Blocks and tiles are loops: what is filled or read across their iterations lives for the whole loop.
std::vector<Tenant> find_tenants(const Plan& plan) {
  std::vector<Tenant> by_value(plan.values.size());
  for (const Stage& stage : plan.stages) {
    const std::vector<Extent> in_tile = largest_windows(plan, stage.first(), stage.end(), stage.tile);
    for (const Chain& chain : stage.chains) {
      const std::vector<Extent> in_block = largest_windows(plan, chain.first, chain.end, chain.block);
      const auto is_inner = [&](int id) {
        return std::ranges::count(&plan.steps[chain.first], &plan.steps[chain.end - 1], id, &Step::output) !=
               0;
      };
      for (int index = chain.first; index < chain.end; ++index) {
        const Step& step = plan.steps[index];
        for (const int id : step.inputs) {
          const bool is_features = plan.values[id].kind == ValueKind::kFeatures;
          const int last = is_inner(id) ? index : (is_features ? chain.end : stage.end()) - 1;
          by_value[id].last = std::max(by_value[id].last, last);
        }
        const int id = step.output;
        const PlanValue& value = plan.values[id];
        if (value.is_bound_image() || value.is_bound_tensor()) continue;
        const Extent whole = in_tile[index - stage.first()];
        const Extent piece = is_inner(id) ? in_block[index - chain.first] : whole;
        const Extent window{std::min(whole.width, piece.width), std::min(whole.height, piece.height)};
        const int first =
            is_inner(id) ? index : (value.kind == ValueKind::kFeatures ? chain.first : stage.first());
        // A tensor lives from the first of the steps that write it.
        by_value[id] = {.value = id,
                        .bytes = round_up(window_bytes(plan, value, window), plan.target.value_alignment),
                        .first = by_value[id].bytes != 0 ? by_value[id].first : first,
                        .last = value.binding >= 0 ? static_cast<int>(plan.steps.size()) : index};
      }
    }
  }
  std::erase_if(by_value, [](const Tenant& tenant) { return tenant.bytes == 0; });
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
  int next = 0;
  for (const uint64_t bytes : plan.buffer_bytes) numbers.push_back(bytes != 0 ? next++ : -1);
  for (PlanValue& value : plan.values) {
    if (value.place.buffer >= 0) value.place.buffer = numbers[value.place.buffer];
  }
  std::erase(plan.buffer_bytes, 0);
}

}  // namespace

void place_values(Plan& plan, std::span<const uint64_t> existing) {
  for (PlanValue& value : plan.values) value.place = {};
  plan.buffer_bytes.assign(existing.size(), 0);
  std::vector<Tenant> tenants = find_tenants(plan);
  const std::vector<std::vector<int>> neighbours = find_neighbours(plan);
  // Largest first: the small ones then fill the gaps.
  std::ranges::stable_sort(tenants, std::ranges::greater(), &Tenant::bytes);
  std::vector<Occupancy> buffers(existing.size(), Occupancy(static_cast<int>(plan.steps.size())));
  for (const Tenant& tenant : tenants) {
    Place place{.buffer = 0, .bytes = tenant.bytes};
    for (; place.buffer < static_cast<int>(plan.buffer_bytes.size()); ++place.buffer) {
      const auto is_there = [&](int other) { return plan.values[other].place.buffer == place.buffer; };
      if (!plan.target.may_read_and_write_one_buffer &&
          std::ranges::any_of(neighbours[tenant.value], is_there))
        continue;
      const uint64_t offset = buffers[place.buffer].find_gap(tenant.first, tenant.last, tenant.bytes);
      const uint64_t room =
          place.buffer < std::ssize(existing) ? existing[place.buffer] : plan.target.max_buffer_bytes;
      if (offset + tenant.bytes > room) continue;
      place.offset = offset;
      break;
    }
    if (place.buffer == std::ssize(buffers)) {
      plan.buffer_bytes.push_back(0);
      buffers.emplace_back(static_cast<int>(plan.steps.size()));
    }
    buffers[place.buffer].take(tenant.first, tenant.last, place.offset, place.bytes);
    plan.buffer_bytes[place.buffer] = std::max(plan.buffer_bytes[place.buffer], place.offset + place.bytes);
    plan.values[tenant.value].place = place;
  }
  drop_empty_buffers(plan);
}

uint64_t Plan::working_bytes() const { return std::reduce(buffer_bytes.begin(), buffer_bytes.end()); }

}  // namespace mf
