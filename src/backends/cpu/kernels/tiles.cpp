// Transforms and products of Tiles. F(4x4, 3x3) uses the points 0, 1, -1, 2, -2 and infinity.
#include <algorithm>
#include <type_traits>

#include "backends/cpu/kernels/arithmetic.h"
#include "backends/cpu/kernels/primitives.h"
#include "backends/cpu/memory.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

// sum + v * 2^kShift, and sum - v * 2^kShift.
template <int kShift, class V>
HWY_INLINE V add_shifted(V sum, V v) {
  if constexpr (std::is_same_v<V, Vector>) {
    return hn::MulAdd(v, splat(1 << kShift), sum);
  } else {
    return hn::Add(sum, hn::ShiftLeft<kShift>(v));
  }
}
template <int kShift, class V>
HWY_INLINE V subtract_shifted(V sum, V v) {
  if constexpr (std::is_same_v<V, Vector>) {
    return hn::NegMulAdd(v, splat(1 << kShift), sum);
  } else {
    return hn::Sub(sum, hn::ShiftLeft<kShift>(v));
  }
}

// No result is over ten times the largest input, so shorts hold a byte's after both axes.
template <class V>
HWY_INLINE void transform_line(V (&line)[6]) {
  const V even_at_one = subtract_shifted<2>(line[4], line[2]);
  const V odd_at_one = subtract_shifted<2>(line[3], line[1]);
  const V even_at_two = hn::Sub(line[4], line[2]);
  const V odd_at_two = hn::Sub(line[3], line[1]);
  line[0] = add_shifted<2>(even_at_two, hn::Sub(line[0], line[2]));
  line[5] = subtract_shifted<2>(hn::Sub(line[5], line[3]), odd_at_two);
  line[1] = hn::Add(even_at_one, odd_at_one);
  line[2] = hn::Sub(even_at_one, odd_at_one);
  line[3] = add_shifted<1>(even_at_two, odd_at_two);
  line[4] = subtract_shifted<1>(even_at_two, odd_at_two);
}

// The last product comes as a quarter of itself, so that its weights fit shorts.
template <class V>
HWY_INLINE void restore_line(const V (&in)[6], V (&out)[4]) {
  const V sum_at_one = hn::Add(in[1], in[2]);
  const V sum_at_two = hn::Add(in[3], in[4]);
  const V difference_at_one = hn::Sub(in[1], in[2]);
  const V difference_at_two = hn::Sub(in[3], in[4]);
  out[0] = hn::Add(hn::Add(in[0], sum_at_one), sum_at_two);
  out[1] = add_shifted<1>(difference_at_one, difference_at_two);
  out[2] = add_shifted<2>(sum_at_one, sum_at_two);
  out[3] = add_shifted<2>(difference_at_one, add_shifted<1>(in[5], difference_at_two));
}

// Upsampled, (a, b, c) is (a, b, b, c). Both outputs have b times all three weights, and each has one more
// product for the neighbour that it reaches.
template <class V>
HWY_INLINE void transform_line(V (&line)[3]) {
  line[0] = hn::Sub(line[0], line[1]);
  line[2] = hn::Sub(line[2], line[1]);
}

template <class V>
HWY_INLINE void restore_line(const V (&in)[3], V (&out)[2]) {
  out[0] = hn::Add(in[1], in[0]);
  out[1] = hn::Add(in[1], in[2]);
}

// Positions are numbered along columns.
template <class Tag, int kSide>
HWY_NOINLINE void transform_as(const Tiles tiles, const TilePatch patch) {
  using V = hn::Vec<Tag>;
  const auto* data = reinterpret_cast<const hn::TFromD<Tag>*>(patch.data);
  float* next = tiles.inputs;
  for (int word = 0; word < tiles.depth; word += kLanes, data += hn::MaxLanes(Tag())) {
    for (int tile = 0; tile < tiles.count; ++tile, next += kLanes) {
      V rows[kSide][kSide];
      const auto* from = data + patch.corners[tile];
      HWY_UNROLL(6)
      for (int y = 0; y < kSide; ++y, from += patch.row_pitch) {
        HWY_UNROLL(6)
        for (int x = 0; x < kSide; ++x) rows[y][x] = hn::LoadU(Tag(), from + x * patch.pixel_pitch);
        transform_line(rows[y]);
      }
      float* to = next;
      HWY_UNROLL(6)
      for (int x = 0; x < kSide; ++x) {
        V column[kSide];
        HWY_UNROLL(6)
        for (int y = 0; y < kSide; ++y) column[y] = rows[y][x];
        transform_line(column);
        HWY_UNROLL(6)
        for (int y = 0; y < kSide; ++y, to += tiles.input_pitch) store(hn::BitCast(kFloats, column[y]), to);
      }
    }
  }
}

template <TileForm kForm>
HWY_INLINE void restore_tile(const float* products, ptrdiff_t pitch, const float* bias, float* to,
                             ptrdiff_t pixel_pitch, ptrdiff_t row_pitch) {
  using Tag = std::conditional_t<kForm == TileForm::kFloats, Floats, Integers>;
  using V = hn::Vec<Tag>;
  constexpr int kPatchSide = patch_side(kForm);
  constexpr int kSide = tile_side(kForm);
  V columns[kPatchSide][kSide];
  HWY_UNROLL(6)
  for (int x = 0; x < kPatchSide; ++x) {
    V column[kPatchSide];
    HWY_UNROLL(6)
    for (int y = 0; y < kPatchSide; ++y, products += pitch) column[y] = hn::BitCast(Tag(), load(products));
    // The point 1 reaches every output with the weight 1.
    if constexpr (kForm == TileForm::kFloats)
      if (x == 1) column[1] = hn::Add(column[1], load(bias));
    restore_line(column, columns[x]);
  }
  HWY_UNROLL(4)
  for (int y = 0; y < kSide; ++y, to += row_pitch) {
    V row[kPatchSide];
    V sums[kSide];
    HWY_UNROLL(6)
    for (int x = 0; x < kPatchSide; ++x) row[x] = columns[x][y];
    restore_line(row, sums);
    HWY_UNROLL(4)
    for (int x = 0; x < kSide; ++x) {
      if constexpr (kForm == TileForm::kShorts) {
        constexpr int32_t kInverseOfNine = 0x38E38E39;
        sums[x] = hn::ShiftRight<kTileSumShift>(hn::Mul(sums[x], hn::Set(kIntegers, kInverseOfNine)));
      }
      store(hn::BitCast(kFloats, sums[x]), to + x * pixel_pitch);
    }
  }
}

// Each row of tiles goes from right to left. What the first one writes past the end of a row lands at the
// start of the next, and is replaced later.
template <TileForm kForm>
HWY_NOINLINE void restore_as(const Tiles tiles, const float* bias, ptrdiff_t columns, float* sums) {
  constexpr int kSide = tile_side(kForm);
  const int across = (tiles.width + kSide - 1) / kSide;
  const ptrdiff_t row_pitch = tiles.width * columns;
  for (int first = 0; first < tiles.count; first += across, sums += kSide * row_pitch) {
    for (int x = across - 1; x >= 0; --x) {
      for (int column = 0; column < columns; column += kLanes) {
        restore_tile<kForm>(tiles.products + (first + x) * columns + column, tiles.product_pitch,
                            bias + column, sums + x * columns * kSide + column, columns, row_pitch);
      }
    }
  }
}

// Steps of the depth between two looks at the loop's counter.
constexpr int kUnrolledSteps = 4;

// One position of kRows tiles.
template <class Arithmetic, int kRows, int kVectors>
HWY_INLINE void multiply_group(const float* inputs, ptrdiff_t vector_pitch, int depth, const float* weights,
                               float* products, Lookahead& ahead) {
  GroupSums<Arithmetic, kRows, kVectors> sums;
  sums.clear();
  const auto add_step = [&](bool fetches) HWY_ATTR __attribute__((always_inline)) {
    if (fetches) ahead.advance();
    sums.add([&](int row) { return reinterpret_cast<const Arithmetic::Input*>(inputs + row * kLanes); },
             weights);
    weights += kVectors * kLanes;
    ++inputs;
  };
  for (; depth >= kLanes; depth -= kLanes, inputs += vector_pitch - kLanes) {
    HWY_UNROLL(1)
    for (int lane = 0; lane < kLanes; lane += kUnrolledSteps) {
      HWY_UNROLL(4)
      for (int i = 0; i < kUnrolledSteps; ++i) add_step(i == 0 || (Arithmetic::kIsFloat && kVectors > 1));
    }
  }
  HWY_UNROLL(1)
  for (; depth > 0; --depth) add_step(false);
  HWY_UNROLL(12)
  for (int row = 0; row < kRows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) store(sums.at[row][v], products + (row * kVectors + v) * kLanes);
  }
}

// Meanwhile it fetches each next position's weights.
template <class Arithmetic, int kVectors = kPanelVectors>
HWY_NOINLINE void multiply_positions(const Tiles& given, const float* weights, int columns) {
  if constexpr (kVectors > 1)
    if (columns < kVectors * kLanes)
      return multiply_positions<Arithmetic, kVectors - 1>(given, weights, columns);
  constexpr int kRows = 2 * kVectors <= kPanelVectors ? 12 : 6;
  constexpr int kFewerRows = kRows / 3;
  constexpr int kWidth = kVectors * kLanes;
  const Tiles tiles = given;
  const int positions = patch_side(tiles.form) * patch_side(tiles.form);
  const ptrdiff_t vector_pitch = ptrdiff_t{tiles.count} * kLanes;
  const int bytes_per_fetch =
      kWidth * sizeof(float) * (Arithmetic::kIsFloat && kVectors > 1 ? 1 : kUnrolledSteps);
  const ptrdiff_t ahead_step =
      std::min<ptrdiff_t>(bytes_per_fetch / std::max(tiles.count / kRows, 1), kCacheLineBytes);
  for (int position = 0; position < positions; ++position) {
    const float* inputs = tiles.inputs + position * tiles.input_pitch;
    float* products = tiles.products + position * tiles.product_pitch;
    const float* next_weights = weights + ptrdiff_t{tiles.depth} * kWidth;
    Lookahead ahead{reinterpret_cast<const std::byte*>(next_weights), ahead_step};
    int left = tiles.count;
    for (; left > 2 * kFewerRows; left -= kRows, inputs += kRows * kLanes, products += kRows * kWidth) {
      if (tiles.fetcher != nullptr) tiles.fetcher->announce_rows(kRows);
      multiply_group<Arithmetic, kRows, kVectors>(inputs, vector_pitch, tiles.depth, weights, products,
                                                  ahead);
    }
    if (left > 0)
      multiply_group<Arithmetic, 2 * kFewerRows, kVectors>(inputs, vector_pitch, tiles.depth, weights,
                                                           products, ahead);
    weights = next_weights;
  }
}

}  // namespace

void transform_tiles(const Tiles& tiles, const TilePatch& patch) {
  switch (tiles.form) {
    case TileForm::kFloats: return transform_as<Floats, 6>(tiles, patch);
    case TileForm::kShorts: return transform_as<Shorts, 6>(tiles, patch);
    case TileForm::kUpsampledShorts: return transform_as<Shorts, 3>(tiles, patch);
  }
}

void multiply_tiles(const Tiles& tiles, const float* weights, int columns) {
  if (tiles.form == TileForm::kFloats) return multiply_positions<FloatArithmetic>(tiles, weights, columns);
  multiply_positions<ShortArithmetic>(tiles, weights, columns);
}

#if MF_HAS_VNNI
void multiply_tiles_with_vnni(const Tiles& tiles, const float* weights, int columns) {
  if (tiles.form == TileForm::kFloats) return multiply_positions<FloatArithmetic>(tiles, weights, columns);
  multiply_positions<VnniShortArithmetic>(tiles, weights, columns);
}
#endif

void restore_tiles(const Tiles& tiles, const float* bias, int columns, float* sums) {
  switch (tiles.form) {
    case TileForm::kFloats: return restore_as<TileForm::kFloats>(tiles, bias, columns, sums);
    case TileForm::kShorts: return restore_as<TileForm::kShorts>(tiles, bias, columns, sums);
    case TileForm::kUpsampledShorts:
      return restore_as<TileForm::kUpsampledShorts>(tiles, bias, columns, sums);
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
