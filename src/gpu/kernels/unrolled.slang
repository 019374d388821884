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
