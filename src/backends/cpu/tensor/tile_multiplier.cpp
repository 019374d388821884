#include "backends/cpu/tensor/tile_multiplier.h"

#include <algorithm>
#include <cstring>

namespace mf::cpu {
namespace {

// What each position along an axis takes of the three weights, to match kernels/tiles.cpp. Winograd's are 24
// times his own, which makes them whole.
using WeightTransform = std::array<std::array<double, 3>, 6>;
constexpr WeightTransform kWinograd{{{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}};
constexpr WeightTransform kUpsampled{{{1, 0, 0}, {1, 1, 1}, {0, 0, 1}}};
constexpr double kWinogradGain = 24 * 24;

int words_of(TileForm form, int64_t channels) {
  return static_cast<int>(form == TileForm::kFloats ? channels : ceil_div<int64_t>(channels, 2));
}

// An odd number of cache lines, which spreads a tile's positions over the cache's sets.
ptrdiff_t spread_pitch(ptrdiff_t floats) {
  constexpr ptrdiff_t kLineFloats = kCacheLineBytes / sizeof(float);
  return (ceil_div(floats, kLineFloats) | 1) * kLineFloats;
}

}  // namespace

bool tiles_pay(TileForm form, const work::Filter& filter, const ConvInput& direct, const TensorStep& step,
               const Primitives& primitives) {
  const op::Conv& geometry = filter.geometry;
  const Shape& weights = filter.weights->shape;
  if (op::Conv{.pad = geometry.pad} != geometry || weights[1] != 3 || weights[2] != 3) return false;
  if (form == TileForm::kUpsampledShorts &&
      (!direct.upsamples || geometry.pad[0] != 1 || geometry.pad[1] != 1))
    return false;
  // Fewer wait for the weights, which are four times as large.
  constexpr int64_t kFewestTiles = 12;
  const int64_t tiles =
      ceil_div<int64_t>(step.shape[1], tile_side(form)) * ceil_div<int64_t>(step.shape[2], tile_side(form));
  if (tiles < kFewestTiles) return false;

  // In products of vectors. Transforming a vector at one position takes about as long as this many.
  const int transform_cost = form == TileForm::kUpsampledShorts ? 2 : 6;
  const int words = words_of(form, weights[3]);
  const auto vectors = static_cast<double>(ceil_div<int64_t>(weights[0], primitives.lanes));
  const double tile_cost = patch_side(form) * patch_side(form) *
                           (vectors * words + transform_cost * (vectors + ceil_div(words, primitives.lanes)));
  // Where few outputs would leave lanes empty, the direct form folds pixels, and wastes about half.
  const double direct_vectors = std::min(vectors, 2.0 * static_cast<double>(weights[0]) / primitives.lanes);
  const double pixel_cost = 9 * direct_vectors * static_cast<double>(weights[3]) / direct.step_elements();
  return static_cast<double>(tiles) * tile_cost <
         static_cast<double>(step.shape[1] * step.shape[2]) * pixel_cost;
}

TileMultiplier::TileMultiplier(TileForm form, const ConvTiling& tiling, const Primitives& primitives,
                               Layout& held, Layout& scratch)
    : form_(form),
      tiling_(tiling),
      primitives_(primitives),
      positions_(patch_side(form) * patch_side(form)),
      depth_(words_of(form, tiling.panels()[0].channels)),
      input_pitch_(spread_pitch(ptrdiff_t{round_up(depth_, primitives.lanes)} * tiling.most_rows())),
      product_pitch_(
          spread_pitch(ptrdiff_t{tiling.panels()[0].width} * round_up(tiling.most_rows(), kMaxTileGroup))),
      weights_(held.add<float>(tiling.padded_columns() * positions_ * depth_)),
      inputs_(scratch.add<float>(positions_ * input_pitch_ + ptrdiff_t{kMaxTileGroup} * kMaxLanes)),
      products_(scratch.add<float>(positions_ * product_pitch_)) {}

void TileMultiplier::pack_taps(const Taps& taps, const ConvPanel& panel, int input, int column,
                               std::byte* held) const {
  const WeightTransform& transform = form_ == TileForm::kUpsampledShorts ? kUpsampled : kWinograd;
  const ptrdiff_t word = form_ == TileForm::kFloats ? input : input / 2;
  float* to = weights_of(panel, held) + word * panel.width + column;
  for (int x = 0; x < patch_side(form_); ++x) {
    std::array<double, 3> line{};
    for (size_t i = 0; i < taps.size(); ++i) line[i / 3] += transform[x][i % 3] * taps[i];
    for (int y = 0; y < patch_side(form_); ++y, to += ptrdiff_t{depth_} * panel.width) {
      const double weight = transform[y][0] * line[0] + transform[y][1] * line[1] + transform[y][2] * line[2];
      if (form_ == TileForm::kFloats) {
        *to = static_cast<float>(weight * (1 / kWinogradGain));
      } else {
        const auto whole = static_cast<int16_t>(weight);
        std::memcpy(reinterpret_cast<std::byte*>(to) + input % 2 * sizeof(whole), &whole, sizeof(whole));
      }
    }
  }
}

void TileMultiplier::run(const ConvItem& item, const float* bias, float* sums, std::byte* held,
                         std::byte* scratch) const {
  const ConvPanel& panel = tiling_.panels()[item.panel];
  const Tiles tiles{.form = form_,
                    .width = item.width,
                    .count = ceil_div(item.height, tile_side(form_)) * ceil_div(item.width, tile_side(form_)),
                    .depth = depth_,
                    .inputs = inputs_.in(scratch),
                    .input_pitch = input_pitch_,
                    .products = products_.in(scratch),
                    .product_pitch = product_pitch_,
                    .fetcher = item.fetcher};
  if (item.is_new_patch) primitives_.transform_tiles(tiles, tiling_.patch_of(item));
  primitives_.multiply_tiles(tiles, weights_of(panel, held), panel.width);
  primitives_.restore_tiles(tiles, bias, panel.width, sums);
}

}  // namespace mf::cpu
