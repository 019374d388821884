#include "import/lowering/resampling.h"

#include <algorithm>

namespace mf::lowering {
namespace {

// Up to a bicubic filter's taps, one pass over two axes is faster than two passes and the store between.
constexpr int64_t kMostPairedTaps = 16;
constexpr int64_t kLargestIndex = std::numeric_limits<int32_t>::max();

bool only_picks(const Table& table) {
  return table.taps == 1 && std::ranges::all_of(table.weights, [](float weight) { return weight == 1; });
}

bool changes_nothing(const Table& table, int64_t extent) {
  int32_t next = 0;
  return only_picks(table) && table.positions() == extent &&
         std::ranges::all_of(table.indices, [&](int32_t index) { return index == next++; });
}

int64_t padded_index(int64_t index, int64_t extent, PadMode mode) {
  if (index >= 0 && index < extent) return index;
  if (mode == PadMode::kConstant) return op::Resample::kFill;
  require(extent > 0, "an empty axis has nothing to pad with");
  if (mode == PadMode::kEdge || extent == 1) return std::clamp<int64_t>(index, 0, extent - 1);
  const int64_t period = mode == PadMode::kWrap ? extent : 2 * (extent - 1);
  index = (index % period + period) % period;
  return index < extent ? index : period - index;
}

}  // namespace

Table make_table(Emitter& g, ValueId x, int axis, int64_t positions, int64_t most_taps,
                 const std::function<void(int64_t, Taps&)>& taps_at) {
  if (g.extent(x, axis) > kLargestIndex)
    fail(Fault::kUnsupported, "an axis has ", g.extent(x, axis), " elements; the limit is ", kLargestIndex);
  g.spend(element_count({positions, std::max<int64_t>(most_taps, 1)}));
  Taps given;
  Taps kept;
  auto read_taps = [&](int64_t position) {
    given.clear();
    kept.clear();
    taps_at(position, given);
    for (const Tap& tap : given) {
      if (!kept.empty() && kept.back().index == tap.index) {
        kept.back().weight += tap.weight;
      } else if (tap.weight != 0) {
        kept.push_back(tap);
      }
    }
  };
  Table table{.axis = axis};
  for (int64_t position = 0; position < positions; ++position) {
    read_taps(position);
    table.taps = std::max(table.taps, static_cast<int>(kept.size()));
  }
  for (int64_t position = 0; position < positions; ++position) {
    read_taps(position);
    if (kept.empty()) kept.push_back({op::Resample::kFill});
    // A repeat with the weight 0 would turn an infinity into NaN.
    kept.back().weight /= static_cast<double>(table.taps - std::ssize(kept) + 1);
    kept.resize(table.taps, Tap(kept.back()));
    for (const Tap& tap : kept) {
      table.indices.push_back(static_cast<int32_t>(tap.index));
      table.weights.push_back(static_cast<float>(tap.weight));
    }
  }
  return table;
}

Table make_picks(Emitter& g, ValueId x, int axis, int64_t positions,
                 const std::function<int64_t(int64_t)>& index_at) {
  return make_table(g, x, axis, positions, 1, [&](int64_t position, Taps& taps) {
    if (const int64_t index = index_at(position); index >= 0) taps.push_back({index});
  });
}

ValueId resample(Emitter& g, ValueId x, Combine combine, std::vector<Table> tables, double fill) {
  std::ranges::sort(tables, {}, &Table::axis);
  Shape result = g.shape(x);
  for (Table& table : tables) {
    result[table.axis] = table.positions();
    if (combine != Combine::kSum) table.weights.clear();
  }
  if (g.count(x) == 0 || element_count(result) == 0) return g.expand(g.scalar_like(fill, x), result);
  std::erase_if(tables, [&](const Table& table) { return changes_nothing(table, g.extent(x, table.axis)); });
  while (!tables.empty()) {
    const bool pairs =
        tables.size() > 1 && int64_t{tables.back().taps} * tables[tables.size() - 2].taps <= kMostPairedTaps;
    op::Resample step{combine, {tables.end() - (pairs ? 2 : 1), tables.end()}, fill};
    tables.resize(tables.size() - step.axes.size());
    if (std::ranges::all_of(step.axes, only_picks)) {
      step.combine = Combine::kPick;
      for (Table& table : step.axes) table.weights.clear();
    }
    x = g.emit(std::move(step), {x});
  }
  return x;
}

ValueId pad(Emitter& g, ValueId x, const Ints& pads, PadMode mode, double fill) {
  const int rank = g.rank(x);
  for (const int64_t amount : pads)
    require(amount >= -kLargestIndex && amount <= kLargestIndex, "the padding ", amount, " is out of range");
  std::vector<Table> tables;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t cut = std::max<int64_t>(-pads[axis], 0);
    const int64_t extent = g.extent(x, axis) - cut + std::min<int64_t>(pads[rank + axis], 0);
    require(extent >= 0, "the padding removes more than there is");
    x = g.slice(x, axis, cut, extent);
    const int64_t before = std::max<int64_t>(pads[axis], 0);
    const int64_t added = before + std::max<int64_t>(pads[rank + axis], 0);
    if (added == 0) continue;
    tables.push_back(make_picks(g, x, axis, std::min(extent, kLargestIndex) + added,
                                [&](int64_t at) { return padded_index(at - before, extent, mode); }));
  }
  return tables.empty() ? x : resample(g, x, Combine::kPick, std::move(tables), fill);
}

ValueId pad_with_value(Emitter& g, ValueId x, const Ints& pads, ValueId value) {
  Ints cuts = pads;
  for (int64_t& amount : cuts) amount = std::min<int64_t>(amount, 0);
  x = pad(g, x, cuts);
  const int rank = g.rank(x);
  for (int axis = 0; axis < rank; ++axis) {
    Values parts{x};
    for (const int side : {0, 1}) {
      Shape border = g.shape(x);
      border[axis] = pads[side * rank + axis];
      if (border[axis] > 0) parts.insert(side == 0 ? parts.begin() : parts.end(), g.expand(value, border));
    }
    x = g.concat(parts, axis);
  }
  return x;
}

ValueId pad_axis(Emitter& g, ValueId x, int axis, int64_t before, int64_t after, double fill) {
  Ints pads(2 * g.rank(x));
  pads[axis] = before;
  pads[g.rank(x) + axis] = after;
  return pad(g, x, pads, PadMode::kConstant, fill);
}

}  // namespace mf::lowering
