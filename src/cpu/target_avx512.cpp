#ifdef __x86_64__
#define HWY_BASELINE_TARGETS HWY_AVX3
#include "cpu/kernels/all.h"

constinit const mf::cpu::Kernels mf::cpu::kAvx512Kernels = HWY_NAMESPACE::make_kernels("avx512");
#endif
