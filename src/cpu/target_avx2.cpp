#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX2
#include "cpu/kernels/all.h"

constinit const mf::cpu::Kernels mf::cpu::kAvx2Kernels = HWY_NAMESPACE::make_kernels("avx2");
#endif
