#include "backends/cpu/kernels.h"

namespace mf::cpu {

std::vector<const Kernels*> runnable_kernels() {
  std::vector<const Kernels*> found;
#ifdef __x86_64__
  // What Highway compiles each target with. These checks include the operating system's support.
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                        __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
                        __builtin_cpu_supports("bmi2");
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  if (has_avx512 && __builtin_cpu_supports("avx512vnni")) found.push_back(&kAvx512VnniKernels);
  if (has_avx512) found.push_back(&kAvx512Kernels);
  if (has_avx2 && __builtin_cpu_supports("avxvnni")) found.push_back(&kAvx2VnniKernels);
  if (has_avx2) found.push_back(&kAvx2Kernels);
#endif
  found.push_back(&kBaselineKernels);
  return found;
}

}  // namespace mf::cpu
