#include "backends/cpu/tensor/direct_sums.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/direct_conv.h"

namespace mf::cpu {

namespace {

bool is_gap(float weight) { return weight == 0 && std::signbit(weight); }

float sum_between_gaps(std::span<const float> window, const float* weights) {
  float sum = 0;
  for (size_t i = 0; i < window.size() && !std::isnan(sum); ++i)
    sum += is_gap(weights[i]) ? 0 : window[i] * weights[i];
  return sum;
}

}  // namespace

bool has_gaps(const work::Filter& filter) {
  const Tensor& weights = *filter.weights;
  return filter.geometry.groups == 1 && weights.shape[1] * weights.shape[2] > 1 &&
         std::ranges::any_of(weights.to_floats(), is_gap);
}

bool Probe::is_finite() const { return std::isfinite(std::reduce(totals.begin(), totals.end())); }

DirectSums::DirectSums(const work::Conv& conv, const ConvTiling& tiling, const Primitives& primitives,
                       Layout& scratch)
    : conv_(conv),
      tiling_(tiling),
      primitives_(primitives),
      depth_(static_cast<int>(element_count(conv.filter.weights->shape) / conv.filter.weights->shape[0])),
      has_gaps_(has_gaps(conv.filter)),
      window_(scratch.add<float>(depth_)),
      weights_(scratch.add<float>(depth_)) {}

void DirectSums::mend_rows(const ConvItem& item, float* sums, std::byte* scratch) const {
  const ConvPanel& panel = tiling_.panels()[item.panel];
  const auto outputs = static_cast<int>(conv_.filter.weights->shape[0]);
  for (int row = 0; row < item.output.count; ++row, sums += panel.width) {
    if (!has_nan({sums, static_cast<size_t>(panel.columns)})) continue;
    for (int pixel = 0; pixel < tiling_.fold(); ++pixel) {
      Columns marks{};
      for (int column = 0; column < panel.columns; ++column)
        marks[column] = (panel.first + column) / outputs == pixel && std::isnan(sums[column]);
      sum_pixel(item, row, 0, pixel * conv_.filter.geometry.stride[1], marks, sums, scratch);
    }
  }
}

float DirectSums::mean_square(const float* sums, int pixels, const ConvPanel& panel) const {
  return primitives_.reduce_row(op::Reduce::Kind::kSquares, sums, pixels * panel.width, 0) /
         static_cast<float>(panel.columns);
}

void DirectSums::mend_tiles(const ConvItem& item, float* sums, std::byte* scratch) const {
  constexpr int kSide = tile_side(TileForm::kFloats);
  const ConvPanel& panel = tiling_.panels()[item.panel];
  if (mean_square(sums, item.height * item.width, panel) < kLargeTileSum * kLargeTileSum) return;
  for (int tile = 0, y = 0; y < item.height; y += kSide) {
    for (int x = 0; x < item.width; x += kSide, ++tile)
      mend_tile(item, tile, intersection({x, y, x + kSide, y + kSide}, {0, 0, item.width, item.height}), sums,
                scratch);
  }
}

void DirectSums::mend_tile(const ConvItem& item, int tile, const Rect& pixels, float* sums,
                           std::byte* scratch) const {
  // A tile's error follows its largest pixel, so at this ratio of squares another has lost seven more bits.
  constexpr float kDwarfs = 0x1p14F;
  const ConvPanel& panel = tiling_.panels()[item.panel];
  const auto sums_at = [&](int y, int x) { return sums + (ptrdiff_t{y} * item.width + x) * panel.width; };
  float total = 0;
  for (int y = pixels.y0; y < pixels.y1; ++y)
    total += mean_square(sums_at(y, pixels.x0), pixels.width(), panel);
  if (total < kLargeTileSum * kLargeTileSum) return;
  float least = kInfinity;
  for (int y = pixels.y0; y < pixels.y1; ++y)
    for (int x = pixels.x0; x < pixels.x1; ++x) least = std::min(least, mean_square(sums_at(y, x), 1, panel));
  if (total < kDwarfs * least) return;
  Columns marks{};
  std::fill_n(marks.begin(), panel.columns, true);
  for (int y = pixels.y0; y < pixels.y1; ++y)
    for (int x = pixels.x0; x < pixels.x1; ++x)
      sum_pixel(item, tile, y - pixels.y0, x - pixels.x0, marks, sums_at(y, x), scratch);
}

void DirectSums::sum_pixel(const ConvItem& item, int row, int y, int x, const Columns& marks, float* sums,
                           std::byte* scratch) const {
  if (marks == Columns{}) return;
  const ConvPanel& panel = tiling_.panels()[item.panel];
  const Tensor& weights = *conv_.filter.weights;
  const std::span window(window_.in(scratch), depth_);
  const float* corner = reinterpret_cast<const float*>(item.input) + item.rows[row];
  float* next = window.data();
  for (int i = 0; i < weights.shape[1]; ++i)
    for (int j = 0; j < weights.shape[2]; ++j)
      next = std::copy_n(corner + tiling_.tap_offset(y + i, x + j), weights.shape[3], next);

  // A NaN soon fills a network's later layers, where this spares all the products.
  const bool is_spoilt = !has_gaps_ && has_nan(window);
  const Rows filters{const_cast<std::byte*>(weights.bytes.data()), weights.type, 1, depth_};
  for (int column = 0; column < panel.columns; ++column) {
    if (!marks[column]) continue;
    sums[column] = NAN;
    if (is_spoilt) continue;
    const int channel = tiling_.channel_of(panel.first + column);
    primitives_.load(filters.moved(ptrdiff_t{channel} * depth_), weights_.in(scratch), depth_);
    sums[column] = conv_.bias[channel] + (has_gaps_ ? sum_between_gaps(window, weights_.in(scratch))
                                                    : dot_product(window, weights_.in(scratch)));
  }
}

}  // namespace mf::cpu
