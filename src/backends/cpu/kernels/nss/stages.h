#pragma once

#include "backends/cpu/kernels/simd.h"
#include "backends/cpu/nss_job.h"

HWY_BEFORE_NAMESPACE();
namespace mf::cpu::HWY_NAMESPACE {

void prepare_nss(const NssJob& job, const Rect& tile, std::byte* scratch);
void resolve_nss(const NssJob& job, const Rect& tile, std::byte* scratch);

}  // namespace mf::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
