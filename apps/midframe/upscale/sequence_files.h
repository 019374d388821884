// The files of a sequence that is to be upscaled.
#pragma once

#include <optional>

#include "sequence/sequence.h"
#include "upscale/input_frame.h"

namespace midframe::tool {

class SequenceFiles {
 public:
  // With no `frames`, a pattern runs from the first frame that exists to the last. A single file is the frame
  // whose number ends its name, or else `default_number`.
  SequenceFiles(InputSettings patterns, const std::string& output_pattern, std::optional<FrameRange> frames,
                int default_number);

  [[nodiscard]] const FrameRange& frames() const { return frames_; }
  [[nodiscard]] InputSettings input(int number) const;
  [[nodiscard]] std::string output(int number) const { return sequence_.output().at(number); }

  // Each frame builds on those before it, so this fails before any work for an input that is missing, and for
  // an output that is one of the inputs or of the `others` that are read.
  void check(const std::vector<std::string>& others) const;

 private:
  InputSettings patterns_;
  Sequence sequence_;
  FramePattern depth_;
  FramePattern motion_;
  FrameRange frames_;
};

}  // namespace midframe::tool
