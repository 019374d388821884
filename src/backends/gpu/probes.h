// Small runs that ask a device about itself. It has a queue.
#pragma once

#include "backends/gpu/hal.h"

namespace mf::gpu {

// The device's caps with the advertised matrices that the kernels can use. Some devices advertise
// matrices and compute them wrongly; that gives a warning and the portable kernels.
DeviceCaps probe_matrices(Hal& hal, const Warn& warn);

// Floating-point operations a second, with kernels/peak.slang or matrix_peak.slang.
double measure_peak(Hal& hal, const DeviceCaps& caps, ElementType precision);

}  // namespace mf::gpu
