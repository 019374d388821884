#pragma once

#include <vector>

#include "image/motion_passes.h"
#include "sequence/frame_range.h"
#include "support/bytes.h"

namespace midframe::tool {

// The jitter of each of the frames, times `scale`, from a table of frame, jitter_x and jitter_y. Fails,
// naming the line or the frame, unless each frame has one value within half a pixel.
std::vector<Pair> read_jitter_table(ByteView file, const FrameRange& frames, Pair scale = {1, 1});

}  // namespace midframe::tool
