// The kernels between images and tensors; see runtime/recorder.h.
#pragma once

#include "backends/gpu/parameters.h"
#include "runtime/recorder.h"

namespace mf::gpu {

// Whether a recording may bring an image for this value.
bool may_be_converted(const PlanValue& value);
// Otherwise it fills an image.
bool fills_tensor(const Plan& plan, const Conversion& conversion);

// The source is in the first input's slot.
Kernel conversion_kernel(bool fills_tensor);

struct ConversionLaunch {
  Parameters parameters;
  std::array<uint32_t, 3> groups{};
};

// `image` is the conversion's, with its offset counted from the start of the range that is bound for it.
ConversionLaunch conversion_launch(const Conversion& conversion, const Image& image, ElementType type,
                                   bool fills_tensor);

}  // namespace mf::gpu
