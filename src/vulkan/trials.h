// Small runs that ask a device about itself.
#pragma once

#include "vulkan/services.h"

namespace mf::vulkan {

// The first advertised shape that the kernels can use. Some devices advertise matrices and compute them
// wrongly; that gives a warning and no layout.
std::optional<gpu::MatrixLayout> probe_matrices(const Services& services, const Warn& warn);

// Sets the grids that the device's matrices form. Without one, steps on tensors use the portable kernels.
void probe_lane_grids(const Services& services, gpu::Abilities& abilities, const Warn& warn);

double measure_peak(const Services& services, const gpu::Abilities& abilities, ElementType precision);

}  // namespace mf::vulkan
