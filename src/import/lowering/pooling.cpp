// Pooling, as tables of op::Resample.

#include <algorithm>

#include "base/arithmetic.h"
#include "import/lowering/resampling.h"
#include "import/lowering/table.h"
#include "import/lowering/windows.h"

namespace mf::lowering {
namespace {

enum class Pool { kMax, kSum, kMean };

int64_t pooled_extent(const WindowAxis& axis, int64_t extent, bool rounds_up) {
  const int64_t slack = extent + axis.before + axis.after - axis.reach();
  require(slack > (rounds_up ? -axis.stride : -1), "the window is larger than the padded input");
  const int64_t last = (slack + (rounds_up ? axis.stride - 1 : 0)) / axis.stride;
  // No window starts in the padding at the end.
  return rounds_up && last * axis.stride >= extent + axis.before ? last : last + 1;
}

std::vector<Table> pool_tables(Emitter& g, const NodeReader& node, ValueId x, Pool pool) {
  require(g.rank(x) > 2, "the input has no spatial axis");
  const Window window = read_window(node, node.sizes("kernel_shape", g.rank(x) - 2, 1, {}), g.shape(x));
  const bool counts_padding = node.flag("count_include_pad");
  const bool rounds_up = node.flag("ceil_mode") && !node.word("auto_pad", "NOTSET").starts_with("SAME");
  std::vector<Table> tables;
  for (int i = 0; i < std::ssize(window); ++i) {
    const WindowAxis& axis = window[i];
    const int64_t extent = g.extent(x, 2 + i);
    auto taps_at = [&](int64_t position, Taps& taps) {
      const int64_t start = position * axis.stride - axis.before;
      const auto taps_below = [&](int64_t end) {
        return std::min(ceil_div(std::max<int64_t>(end - start, 0), axis.dilation), axis.size);
      };
      const int64_t first = taps_below(0);
      const int64_t end = taps_below(extent);
      const auto counted =
          static_cast<double>(counts_padding ? taps_below(extent + axis.after) : end - first);
      for (int64_t tap = first; tap < end; ++tap)
        taps.push_back({start + tap * axis.dilation, pool == Pool::kMean ? 1 / counted : 1});
    };
    const int64_t positions = pooled_extent(axis, extent, rounds_up);
    tables.push_back(make_table(g, x, 2 + i, positions, std::min(axis.size, extent), taps_at));
  }
  return tables;
}

// [batch, channels, positions..., every tap of the window]
ValueId spread_windows(Emitter& g, ValueId x, std::vector<Table> tables) {
  const int count = static_cast<int>(tables.size());
  Shape split = part_of(g.shape(x), 0, 2);
  Shape result = split;
  std::vector<int> order{0, 1};
  int64_t all_taps = 1;
  for (int i = 0; i < count; ++i) {
    split.insert(split.end(), {tables[i].positions(), tables[i].taps});
    result.push_back(tables[i].positions());
    order.push_back(2 + 2 * i);
    all_taps = element_count({all_taps, std::exchange(tables[i].taps, 1)});
  }
  for (int i = 0; i < count; ++i) order.push_back(3 + 2 * i);
  result.push_back(all_taps);
  return g.rearrange(resample(g, x, Combine::kPick, std::move(tables)), split, order, result);
}

ValueId places_of_maxima(Emitter& g, ValueId x, const std::vector<Table>& tables, bool is_column_major) {
  const Shape shape = g.shape(x);
  const int rank = g.rank(x);
  Shape stored = joined({{1, 1}, part_of(shape, 2)});
  const int64_t plane = element_count(stored);
  std::vector<int> order = axis_range(0, rank);
  if (is_column_major) {
    std::reverse(stored.begin() + 2, stored.end());
    std::reverse(order.begin() + 2, order.end());
  }
  const ValueId places = g.transpose(g.reshape(g.iota(plane, ElementType::kInt64), stored), order);
  const ValueId windows = spread_windows(g, x, tables);
  const ValueId best = g.reduce(op::Reduce::Kind::kArgMax, windows, {rank});
  // One table serves every channel, and each channel's start is added afterwards.
  const ValueId chosen =
      g.emit(op::Gather{rank, true}, {g.expand(spread_windows(g, places, tables), g.shape(windows)), best});
  const ValueId channels = g.reshape(g.iota(extent_product(shape, 0, 2), ElementType::kInt64),
                                     joined({part_of(shape, 0, 2), Shape(rank - 2, 1)}));
  const ValueId starts = g.mul(channels, g.reshape(g.int_list({plane}), {}));
  return g.add(g.reshape(chosen, part_of(g.shape(chosen), 0, rank)), starts);
}

ValueId max_pool(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  std::vector<Table> tables = pool_tables(g, node, x, Pool::kMax);
  if (node.wants_output(1)) node.set_output(1, places_of_maxima(g, x, tables, node.flag("storage_order")));
  // Only a window that lies wholly in the padding is filled.
  const bool fills = std::ranges::any_of(
      tables, [](const Table& table) { return std::ranges::count(table.indices, op::Resample::kFill) > 0; });
  const double least = is_float(g.type(x)) ? -kInfinity : g.type(x) == ElementType::kInt8 ? INT8_MIN : 0;
  return resample(g, x, Combine::kMax, std::move(tables), fills ? least : 0);
}

ValueId average_pool(Emitter& g, NodeReader& node) {
  return resample(g, node.input(0), Combine::kSum, pool_tables(g, node, node.input(0), Pool::kMean));
}

ValueId norm_pool(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  const auto p = static_cast<double>(node.integer("p", 2));
  const ValueId powers = g.combine(Function::kPow, g.apply(Function::kAbs, x), g.scalar_like(p, x));
  const ValueId sums = resample(g, powers, Combine::kSum, pool_tables(g, node, x, Pool::kSum));
  return g.combine(Function::kPow, sums, g.scalar_like(1 / p, x));
}

ValueId global_average_pool(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0);
  require(g.rank(x) > 2, "the input has no spatial axis");
  return g.reduce(op::Reduce::Kind::kSum, x, axis_range(2, g.rank(x)),
                  1 / static_cast<float>(extent_product(g.shape(x), 2)));
}

ValueId global_max_pool(Emitter& g, NodeReader& node) {
  const ValueId x = node.input(0, 3, kMaxRank);
  return g.reduce(op::Reduce::Kind::kMax, x, axis_range(2, g.rank(x)));
}

constexpr OperatorRow kPoolingRows[] = {
    {"AveragePool", average_pool, "x",
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode count_include_pad dilations kernel_shape pads "
     "strides"},
    {"GlobalAveragePool", global_average_pool},
    {"GlobalMaxPool", global_max_pool},
    {"LpPool", norm_pool, "x",
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", max_pool, "x",
     "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER ceil_mode dilations kernel_shape pads storage_order "
     "strides"},
};

}  // namespace

Rows pooling_operators() { return kPoolingRows; }

}  // namespace mf::lowering
