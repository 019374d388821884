#include "backends/gpu/image_kernel.h"
#include "effects/common/exposure.h"

namespace mf::op {
namespace {

// As in kernels/.
enum ExposureConstant { kMeasuresGamut = 4, kRepairsCells = 5 };

}  // namespace

void CellLuminance::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = {.kernel = {"cell_luminance"}, .label = "cell_luminance", .grid = {.tile = {1, 1}}};
  kernel.is_idle_under_a_scale = !measures_gamut;
  kernel.kernel.constants[kRepairsCells] = repair ? 1 : 0;
  kernel.kernel.constants[kMeasuresGamut] = measures_gamut ? 1 : 0;
}

void Exposure::choose_kernel(const gpu::KernelContext& /*context*/, gpu::StepKernel& kernel) const {
  kernel = {.kernel = {"exposure"}, .label = "exposure", .is_idle_under_a_scale = is_fallback};
  kernel.kernel.constants[kMeasuresGamut] = measures_gamut ? 1 : 0;
}

}  // namespace mf::op
