// Which frames a temporal run reads, beside those that it writes.
#pragma once

#include <midframe/midframe.h>

#include <functional>

#include "sequence/frame_range.h"

namespace midframe::tool {

struct PlannedFrame {
  int number = 0;
  bool is_asked = true;  // for by the user, and so reported
  bool is_read = true;
  bool is_written = true;
};

struct ShotFiles {
  std::function<std::vector<std::string>(int)> inputs;  // the main one first
  std::function<std::string(int)> output;
};

// In rising order. Each frame that is written gets all the frames that it would in a run that skips none:
// with a window those that exist around it, and otherwise those of `asked` that lead up to it.
std::vector<PlannedFrame> plan_shot(const std::vector<FrameRange>& asked, mf_temporal temporal,
                                    bool skips_existing, const ShotFiles& files);

}  // namespace midframe::tool
