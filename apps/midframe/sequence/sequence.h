// Which frames a call means, and their files.
#pragma once

#include <string>
#include <vector>

#include "sequence/frame_pattern.h"
#include "sequence/frame_range.h"

namespace midframe::tool {

class Sequence {
 public:
  // With no `frames`, an input that exists as typed is a single file, and its output is literal too. Any
  // other pattern stands for the frames that exist. Fails if there are none.
  Sequence(const std::string& input, const std::string& output, std::vector<FrameRange> frames);
  // For a call with several outputs: see output_for.
  Sequence(const std::string& input, std::vector<FrameRange> frames);

  // Whether `input` stands for a sequence, with or without frames.
  static bool is_pattern(const std::string& input, bool has_frames);

  // None for a single file.
  [[nodiscard]] const std::vector<FrameRange>& frames() const { return frames_; }
  [[nodiscard]] const FramePattern& input() const { return input_; }
  [[nodiscard]] const FramePattern& output() const { return output_; }
  // Names the frames that are missing among those that were found. Frames that were given have no gaps.
  void warn_of_gaps() const;
  // Fails unless each frame gets a file of its own.
  [[nodiscard]] FramePattern output_for(const std::string& path) const;
  // For a file that is read beside the input, such as a guide. One with no placeholder serves every frame.
  [[nodiscard]] FramePattern companion(const std::string& path) const;

 private:
  [[nodiscard]] bool depends_on_files(const FramePattern& pattern) const;

  std::vector<FrameRange> frames_;
  FramePattern input_;
  FramePattern output_;
  std::string gap_warning_;
};

}  // namespace midframe::tool
