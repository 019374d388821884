// Included by kernels whose loops index arrays that must stay in registers. WGSL has no hint to unroll, and
// wgpu adds a counter to each loop that keeps the driver from doing so. `most` is a literal bound of `count`.
#ifdef WGSL
#define FOR_UNROLLED(i, count, most) \
  [ForceUnroll]                      \
  for (int i = 0; i < most; ++i)     \
    if (i < count)
#else
#define FOR_UNROLLED(i, count, most) \
  [unroll]                           \
  for (int i = 0; i < count; ++i)
#endif

// For long bodies that gain a little from unrolling. Browsers' compilers inline everything, and SwiftShader
// never finishes a kernel with many copies of them.
#ifdef WGSL
#define UNROLLED_UNLESS_WGSL [loop]
#else
#define UNROLLED_UNLESS_WGSL [ForceUnroll]
#endif
