// Encode and Decode, a row at a time.
#include <algorithm>
#include <cfloat>
#include <cstring>

#include "effects/denoise/cpu_kernels.h"
#include "effects/denoise/simd/curves.h"
#include "effects/denoise/simd/normals.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

// Only images with negative components come here, so it need not be vectorised.
template <class Map>
void map_colors(Span& span, int count, const Map& map) {
  for (float* rgb = span.values; rgb != span.values + 3 * count; rgb += 3) {
    const gamut::Rgb result = map(gamut::Rgb{rgb[0], rgb[1], rgb[2]});
    for (int c = 0; c < 3; ++c) rgb[c] = static_cast<float>(std::clamp<double>(result[c], -FLT_MAX, FLT_MAX));
  }
}

void encode(const EncodeJob& job, int y) {
  const op::Encode& operation = *job.encode;
  for (int x = job.region.x0; x < job.region.x1; x += kSpanPixels) {
    const int width = std::min(kSpanPixels, job.region.x1 - x);
    float* blocked = job.output.at(0, x, y);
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
      decode_normals(source.encoding, span, count);
      if (source.is_desaturated && job.desaturation.is_needed())
        map_colors(span, count,
                   [&](const gamut::Rgb& color) HWY_ATTR { return job.desaturation.apply(color); });
      encode_values(source.transfer, source.is_scaled ? job.scale : 1, span.values, 3 * count);
    }
    const hn::FixedTag<float, 4> quad;
    const ptrdiff_t row_below = job.output.row_floats();
    for (int i = 0; i < width; ++i, blocked += kBlock) {
      prefetch_to_l2(blocked + row_below);
      clear_block(blocked);
      HWY_UNROLL(3)
      for (int index = 0; index < 3; ++index) {
        if (i >= counts[index]) continue;
        const auto color =
            hn::IfThenElseZero(hn::FirstN(quad, 3), hn::LoadU(quad, spans[index].values + 3 * i));
        hn::StoreU(color, quad, blocked + 3 * index);
      }
    }
  }
}

void decode(const DecodeJob& job, int y) {
  const Transfer transfer = job.decode->transfer;
  const double scale = job.decode->is_scaled ? job.scale : 1;
  const Vector unscale = splat(std::clamp<double>(1 / scale, -FLT_MAX, FLT_MAX));
  const bool saturates = job.output.type == ElementType::kFloat16 && !job.decode->overflows_halves;
  const double largest = saturates ? kHalfMax : FLT_MAX;
  for (int x = job.region.x0; x < job.region.x1; x += kSpanPixels) {
    const int count = std::min(kSpanPixels, job.region.x1 - x);
    prefetch_span(job.output, x, y + 1, count);
    Span span;
    const float* blocked = job.input.at(0, x, y);
    // Each copy's fourth value is overwritten by the next.
    for (int i = 0; i < count; ++i) std::memcpy(span.values + 3 * i, blocked + i * kBlock, 4 * sizeof(float));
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

}  // namespace
}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

constinit const mf::cpu::DenoiseKernels mf::cpu::DenoiseKernels::MF_SIMD_TABLE{HWY_NAMESPACE::encode,
                                                                               HWY_NAMESPACE::decode};
