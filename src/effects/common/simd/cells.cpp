// CellLuminance, a row of cells at a time.
#include <algorithm>
#include <cfloat>

#include "effects/common/gamut.h"
#include "effects/common/simd/colors.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE int cell_start(int cell, int cells, int pixels) {
  return static_cast<int>(int64_t{cell} * pixels / cells);
}

void measure_cells(const LuminanceJob& job, int y) {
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

}  // namespace
}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const mf::cpu::ExposureKernels mf::cpu::ExposureKernels::MF_SIMD_TABLE{
    HWY_NAMESPACE::measure_cells};
