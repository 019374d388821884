// The installed Open Image Denoise, on its CPU device.
#pragma once

#include "support/pictures.h"

namespace mf::test {

// The same job as denoise(), by its own recipes.
Picture denoise_with_oidn(const Render& render, const mf_denoiser_options& options, float scale = 0);

}  // namespace mf::test
