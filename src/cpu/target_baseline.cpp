// The target that every processor of the architecture has.
#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_SSE2
#define MF_BASELINE_NAME "sse2"
#elif defined(__aarch64__)
#define HWY_BASELINE_TARGETS HWY_NEON_WITHOUT_AES
#define MF_BASELINE_NAME "neon"
#else
#define HWY_BASELINE_TARGETS HWY_EMU128
#define HWY_BROKEN_EMU128 0
#define MF_BASELINE_NAME "portable"
#endif
#include "cpu/kernels/all.h"

constinit const mf::cpu::Kernels mf::cpu::kBaselineKernels = HWY_NAMESPACE::make_kernels(MF_BASELINE_NAME);
