#pragma once

#include "denoise/frame.h"

namespace midframe::tool {

// Where the target is to be filtered as straight colour, makes it and its guides so, and sets its holes.
void straighten_target(Target& target, const Image& image, const FrameSettings& settings);

// For a denoised frame of which no target is waiting. Undoes what was done to its pixels for the denoiser's
// sake.
void finish_targets(Frame& frame);

}  // namespace midframe::tool
