// CellLuminance, Encode and Decode, a row at a time.
#pragma once

#include <algorithm>
#include <cfloat>
#include <cstring>

#include "backends/cpu/kernels/curves.h"
#include "backends/cpu/kernels/spans.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

HWY_INLINE int cell_start(int cell, int cells, int pixels) {
  return static_cast<int>(int64_t{cell} * pixels / cells);
}

// Only images with negative components come here, so it need not be vectorised.
template <class Map>
void map_colors(Span& span, int count, const Map& map) {
  for (float* rgb = span.values; rgb != span.values + 3 * count; rgb += 3) {
    const gamut::Rgb result = map(gamut::Rgb{rgb[0], rgb[1], rgb[2]});
    for (int c = 0; c < 3; ++c) rgb[c] = static_cast<float>(std::clamp<double>(result[c], -FLT_MAX, FLT_MAX));
  }
}

inline void measure_cells(const LuminanceJob& job, int y) {
  constexpr int kSpanCells = kSpanPixels / exposure::kCellSize;
  // A power of two that keeps the sum of a cell's column finite.
  constexpr double kHeadroom = 2 * exposure::kCellSize;
  const Extent cells = job.cell_extent;
  const Extent pixels = job.image.extent;
  const int top = cell_start(y, cells.height, pixels.height);
  const int bottom = cell_start(y + 1, cells.height, pixels.height);
  for (int first = job.region.x0; first < job.region.x1; first += kSpanCells) {
    const int end = std::min(first + kSpanCells, job.region.x1);
    const int x = cell_start(first, cells.width, pixels.width);
    const int count = cell_start(end, cells.width, pixels.width) - x;
    const auto left_of = [&](int cell) HWY_ATTR { return cell_start(cell, cells.width, pixels.width) - x; };
    Span sums{};
    std::array<gamut::Excess, kSpanCells> excesses;
    for (int row = top; row < bottom; ++row) {
      Span span;
      read_span(job.image, x, row, count, span);
      if (job.operation.repair) repair_span(job.image, x, row, count, span, nullptr);
      Vector lowest = splat(0);
      for (int i = 0; i < 3 * count; i += kLanes) {
        lowest = hn::Min(lowest, load(span.values + i));
        const Vector value = clean(load(span.values + i), 0, FLT_MAX);
        store(hn::MulAdd(value, splat(1 / kHeadroom), load(sums.values + i)), sums.values + i);
      }
      if (!job.operation.measures_gamut || HWY_LIKELY(hn::AllFalse(kFloats, hn::Lt(lowest, splat(0)))))
        continue;
      for (int cell = first; cell < end; ++cell) {
        const float* last = span.values + 3 * left_of(cell + 1);
        for (const float* rgb = span.values + 3 * left_of(cell); rgb != last; rgb += 3)
          excesses[cell - first].add({rgb[0], rgb[1], rgb[2]});
      }
    }
    for (int cell = first; cell < end; ++cell) {
      const int left = left_of(cell);
      const int right = left_of(cell + 1);
      double sum = 0;
      for (const float* rgb = sums.values + 3 * left; rgb != sums.values + 3 * right; rgb += 3)
        sum += exposure::kRed * rgb[0] + exposure::kGreen * rgb[1] + exposure::kBlue * rgb[2];
      const int area = (right - left) * (bottom - top);
      const double mean = sum * kHeadroom / area;
      float* planes = job.cells + ptrdiff_t{y} * cells.width + cell;
      planes[0] = static_cast<float>(std::min<double>(mean, FLT_MAX));
      for (int c = 0; c < 3; ++c)
        planes[(1 + c) * cells.area()] =
            static_cast<float>(excesses[cell - first].amount(c, sum * kHeadroom, area));
    }
  }
}

inline void encode(const EncodeJob& job, int y) {
  const op::Encode& operation = *job.encode;
  for (int x = job.region.x0; x < job.region.x1; x += kSpanPixels) {
    const int width = std::min(kSpanPixels, job.region.x1 - x);
    float* features = job.output.at(0, x, y);
    Span spans[3];
    int counts[3] = {};
    for (size_t index = 0; index < operation.sources.size(); ++index) {
      const op::Encode::Source& source = operation.sources[index];
      const Pixels& image = job.images[index];
      const int count = std::min(width, image.extent.width - x);
      if (count <= 0 || y >= image.extent.height) continue;
      Span& span = spans[index];
      counts[index] = count;
      prefetch_span(image, x, y + 1, count);
      read_span(image, x, y, count, span);
      if (operation.repair) repair_span(image, x, y, count, span, job.repairs);
      if (source.is_desaturated && job.desaturation.is_needed())
        map_colors(span, count,
                   [&](const gamut::Rgb& color) HWY_ATTR { return job.desaturation.apply(color); });
      encode_values(source.transfer, source.is_scaled ? job.scale : 1, span.values, 3 * count);
    }
    const hn::FixedTag<float, 4> quad;
    const ptrdiff_t row_below = job.output.row_floats();
    for (int i = 0; i < width; ++i, features += kBlock) {
      prefetch_to_l2(features + row_below);
      clear_block(features);
      HWY_UNROLL(3)
      for (int index = 0; index < 3; ++index) {
        if (i >= counts[index]) continue;
        const auto color =
            hn::IfThenElseZero(hn::FirstN(quad, 3), hn::LoadU(quad, spans[index].values + 3 * i));
        hn::StoreU(color, quad, features + 3 * index);
      }
    }
  }
}

inline void decode(const DecodeJob& job, int y) {
  const Transfer transfer = job.decode->transfer;
  const double scale = job.decode->is_scaled ? job.scale : 1;
  const Vector unscale = splat(std::clamp<double>(1 / scale, -FLT_MAX, FLT_MAX));
  const double largest = job.output.type == ElementType::kFloat16 ? kHalfMax : FLT_MAX;
  for (int x = job.region.x0; x < job.region.x1; x += kSpanPixels) {
    const int count = std::min(kSpanPixels, job.region.x1 - x);
    prefetch_span(job.output, x, y + 1, count);
    Span span;
    const float* features = job.input.at(0, x, y);
    // Each copy's fourth value is overwritten by the next.
    for (int i = 0; i < count; ++i)
      std::memcpy(span.values + 3 * i, features + i * kBlock, 4 * sizeof(float));
    std::fill_n(span.values + 3 * count, kLanes, 0.0F);
    invert_values(transfer.curve, span.values, 3 * count);
    if (job.decode->is_desaturated && job.desaturation.is_needed())
      map_colors(span, count, [&](const gamut::Rgb& color) HWY_ATTR { return job.desaturation.undo(color); });
    if (job.output.channels == 1) {
      for (float* rgb = span.values; rgb != span.values + 3 * count; rgb += 3)
        rgb[0] = static_cast<float>((double{rgb[0]} + rgb[1] + rgb[2]) * (1.0 / 3));
    }
    for (int i = 0; i < 3 * count; i += kLanes) {
      Vector v = load(span.values + i);
      if (transfer.is_signed) v = hn::Max(hn::MulSub(v, splat(2), splat(1)), splat(-1));
      if (!transfer.is_hdr) v = hn::Min(v, splat(1));
      store(clean(hn::Mul(v, unscale), -largest, largest), span.values + i);
    }
    for (int i = 0; job.decode->is_alpha && i < count; ++i)
      span.values[3 * i] = flat_alpha(job.alpha, x + i, y).value_or(span.values[3 * i]);
    write_span(span, job.output, x, y, count);
    if (job.output.channels == 4 && job.alpha.channels != 0)
      copy_grey(job.alpha, job.output.channel(3), x, y, count);
  }
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
