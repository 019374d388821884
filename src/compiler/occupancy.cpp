#include "compiler/occupancy.h"

#include <algorithm>

namespace mf {
namespace {

// Node n's children are 2n and 2n + 1, and the leaves come last.
template <class Visit>
void for_each_node_above(size_t leaf, const Visit& visit) {
  for (size_t node = leaf; node > 0; node /= 2) visit(node);
}

// The fewest nodes that together have the leaves [first, end).
template <class Visit>
void for_each_node_across(size_t first, size_t end, const Visit& visit) {
  for (; first < end; first /= 2, end /= 2) {
    if (first % 2 == 1) visit(first++);
    if (end % 2 == 1) visit(--end);
  }
}

void add_range(std::map<uint64_t, uint64_t>& ranges, uint64_t start, uint64_t end) {
  auto next = ranges.upper_bound(end);
  while (next != ranges.begin() && std::prev(next)->second >= start) {
    --next;
    start = std::min(start, next->first);
    end = std::max(end, next->second);
    next = ranges.erase(next);
  }
  ranges.emplace_hint(next, start, end);
}

}  // namespace

Occupancy::Occupancy(int last_step) : leaves_(last_step + 1), alive_(2 * leaves_), born_(2 * leaves_) {}

void Occupancy::take(int first, int last, uint64_t offset, uint64_t bytes) {
  for_each_node_above(leaves_ + first, [&](size_t node) { add_range(born_[node], offset, offset + bytes); });
  for_each_node_across(leaves_ + first, leaves_ + last + 1,
                       [&](size_t node) { add_range(alive_[node], offset, offset + bytes); });
}

uint64_t Occupancy::find_gap(int first, int last, uint64_t bytes) const {
  constexpr int kMostRounds = 256;
  std::vector<const Ranges*> taken;
  for_each_node_above(leaves_ + first, [&](size_t node) { taken.push_back(&alive_[node]); });
  for_each_node_across(leaves_ + first, leaves_ + last + 1,
                       [&](size_t node) { taken.push_back(&born_[node]); });
  std::erase_if(taken, [](const Ranges* ranges) { return ranges->empty(); });

  uint64_t offset = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    const uint64_t before = offset;
    for (const Ranges* ranges : taken) {
      const auto above = ranges->lower_bound(offset + bytes);
      if (above != ranges->begin()) offset = std::max(offset, std::prev(above)->second);
    }
    if (offset == before) return offset;
  }
  for (const Ranges* ranges : taken) offset = std::max(offset, ranges->rbegin()->second);
  return offset;
}

}  // namespace mf
