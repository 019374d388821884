// A line of a depthwise convolution, in strips of pixels. Each input is loaded once for all of a row's taps.
#include "backends/cpu/kernels/primitives.h"
#include "backends/cpu/kernels/product.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {
namespace {

// Of the strip's inputs, those before `first` and from `end` on are padding.
template <int kTaps, int kStride, int kPixels>
HWY_INLINE void add_taps(const float* input, ptrdiff_t pixel_stride, int first, int end, const float* weights,
                         Vector (&sums)[kPixels][1]) {
  constexpr int kInputs = (kPixels - 1) * kStride + kTaps;
  Vector taps[kTaps];
  HWY_UNROLL(8)
  for (int tap = 0; tap < kTaps; ++tap) {
    taps[tap] = load(weights + tap * kLanes);
    keep_in_register(taps[tap]);
  }
  HWY_UNROLL(24)
  for (int i = 0; i < kInputs; ++i, input += pixel_stride) {
    // Otherwise the compiler keeps each input's offset, on the stack.
    asm("" : "+r"(input));
    if ((i < kTaps / 2 && i < first) || (i >= kInputs - kTaps / 2 && i >= end)) continue;
    Vector value = hn::LoadU(kFloats, input);
    keep_in_register(value);
    HWY_UNROLL(8)
    for (int pixel = 0; pixel < kPixels; ++pixel) {
      const int tap = i - pixel * kStride;
      if (tap >= 0 && tap < kTaps) sums[pixel][0] = hn::MulAdd(value, taps[tap], sums[pixel][0]);
    }
  }
}

// The last strip and the last vector of channels move back over the ones before, rather than be short.
template <int kTaps, int kStride, int kPixels>
HWY_NOINLINE HWY_FLATTEN void convolve_strips(const DepthwiseLine& given) {
  const DepthwiseLine line = given;
  for (int next = 0; next < line.width; next += kPixels) {
    const int x = std::min(next, line.width - kPixels);
    const int corner = x * kStride - line.pad;
    const float* vector_weights = line.weights;
    for (int c = 0; c < line.channels; c += kLanes, vector_weights += line.weight_pitch) {
      const int channel = std::min(c, line.channels - kLanes);
      Vector sums[kPixels][1];
      HWY_UNROLL(8)
      for (auto& sum : sums) sum[0] = load(vector_weights);
      const float* weights = vector_weights + (1 + line.first_row * kTaps) * kLanes;
      const float* input = line.input + corner * line.input_stride + channel;
      HWY_UNROLL(1)
      for (int row = 0; row < line.rows; ++row, input += line.row_stride, weights += kTaps * kLanes)
        add_taps<kTaps, kStride>(input, line.input_stride, -corner, line.source_width - corner, weights,
                                 sums);
      activate(line.activation, sums);
      float* output = line.output + x * line.output_stride + channel;
      HWY_UNROLL(8)
      for (int pixel = 0; pixel < kPixels; ++pixel, output += line.output_stride)
        hn::StoreU(sums[pixel][0], kFloats, output);
    }
  }
}

template <int kTaps, int kStride>
HWY_INLINE void convolve_in_even_strips(const DepthwiseLine& line) {
  constexpr int kShort = DepthwiseLine::kLeastWidth;
  if ((line.width + kShort - 1) / kShort == (line.width + kShort) / (kShort + 1))
    return convolve_strips<kTaps, kStride, kShort>(line);
  convolve_strips<kTaps, kStride, kShort + 1>(line);
}

template <int kTaps>
HWY_INLINE void convolve_with_taps(const DepthwiseLine& line) {
  line.stride == 1 ? convolve_in_even_strips<kTaps, 1>(line) : convolve_in_even_strips<kTaps, 2>(line);
}

}  // namespace

void convolve_line(const DepthwiseLine& line) {
  if (line.taps == 3) return convolve_with_taps<3>(line);
  line.taps == 5 ? convolve_with_taps<5>(line) : convolve_with_taps<7>(line);
}

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
