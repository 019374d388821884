// A TZA file holds no graph; its tensors' names say which of Open Image Denoise's U-Nets it is for.
#pragma once

#include "import/model.h"

namespace mf {

Model unet_from_weights(Weights weights);

}  // namespace mf
