// Measures a device's ceiling with kernels/peak.slang or matrix_peak.slang.
#pragma once

#include <functional>

#include "gpu/abilities.h"
#include "gpu/parameters.h"

namespace mf::gpu {

class PeakTrial {
 public:
  static constexpr int kThreads = 128;
  static constexpr size_t kOutputBytes = kThreads * sizeof(float);

  PeakTrial(const Abilities& abilities, ElementType precision);

  [[nodiscard]] const Kernel& kernel() const { return kernel_; }
  // Floating-point operations a second. `run` launches the kernel with that many workgroups, and waits.
  [[nodiscard]] double measure(const std::function<void(const Parameters&, uint32_t groups)>& run) const;

 private:
  Kernel kernel_{.code = "peak"};
  int products_a_thread_ = 4;
};

}  // namespace mf::gpu
