// The table of every kernel for one target, and the convolution on blocked tensors.
#include "backends/cpu/kernels/convolve.h"
#include "backends/cpu/kernels/multiply.h"
#include "backends/cpu/kernels/primitives.h"

namespace mf::cpu {
namespace HWY_NAMESPACE {
namespace {

constexpr Kernels make_kernels(const char* name) {
  return {.name = name,
          .simd = HWY_TARGET == HWY_AVX3   ? Simd::kAvx512
                  : HWY_TARGET == HWY_AVX2 ? Simd::kAvx2
                                           : Simd::kBaseline,
          .panel_shape = {.lanes = kLanes, .max_vectors = kPanelVectors},
          .convolve = convolve,
          .exercise = exercise,
          .primitives = {.lanes = kLanes,
                         .panel_vectors = kPanelVectors,
                         .load = load_rows,
                         .store = store_rows,
                         .copy_bytes = copy_bytes,
                         .widen_bytes = widen_bytes,
                         .look_up = look_up,
                         .apply = apply,
                         .multiply = multiply,
                         .multiply_sparse = multiply_sparse,
                         .multiply_pairs = multiply_pairs,
                         .multiply_depthwise = multiply_depthwise,
                         .multiply_narrow = multiply_narrow,
                         .multiply_shorts = multiply_shorts,
                         .multiply_bytes = nullptr,
                         .rescale = rescale,
                         .convolve_line = convolve_line,
                         .transform_tiles = transform_tiles,
                         .multiply_tiles = multiply_tiles,
                         .restore_tiles = restore_tiles,
                         .reduce_columns = reduce_columns,
                         .reduce_row = reduce_row,
                         .blend_line = blend_line,
                         .resample_line = resample_line,
                         .normalize = normalize,
                         .softmax_block = softmax_block,
                         .mask_scores = mask_scores,
                         .pool_pixels = pool_pixels,
                         .sample_window = sample_window,
                         .multiply_states = multiply_states}};
}

#if MF_HAS_VNNI
constexpr Kernels with_vnni(Kernels kernels) {
  kernels.primitives.multiply_shorts = multiply_shorts_with_vnni;
  kernels.primitives.multiply_bytes = multiply_bytes_with_vnni;
  kernels.primitives.multiply_tiles = multiply_tiles_with_vnni;
  return kernels;
}
#endif

// What no table points to, the linker drops.
constexpr Kernels as_built(Kernels kernels) {
#ifdef MIDFRAME_WITHOUT_GRAPHS
  kernels.primitives = {.load = load_rows, .store = store_rows};
#endif
  return kernels;
}

}  // namespace
}  // namespace HWY_NAMESPACE

using namespace HWY_NAMESPACE;

#if HWY_TARGET == HWY_AVX3
constinit const Kernels kAvx512Kernels = as_built(make_kernels("avx512"));
constinit const Kernels kAvx512VnniKernels = as_built(with_vnni(make_kernels("avx512vnni")));
#elif HWY_TARGET == HWY_AVX2
constinit const Kernels kAvx2Kernels = as_built(make_kernels("avx2"));
constinit const Kernels kAvx2VnniKernels = as_built(with_vnni(make_kernels("avx2vnni")));
#else
constinit const Kernels kBaselineKernels = as_built(make_kernels(HWY_ARCH_X86       ? "sse2"
                                                                 : HWY_ARCH_ARM_A64 ? "neon"
                                                                                    : "portable"));
#endif

}  // namespace mf::cpu
