// Which frames a call means, their files, and which of them are done already.
#pragma once

#include <string>
#include <vector>

#include "denoise/sequence.h"
#include "denoise/sequence_pattern.h"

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
  // Fails unless each frame gets a file of its own.
  [[nodiscard]] FramePattern output_for(const std::string& path) const;
  // For a file that is read beside the input, such as a guide. One with no placeholder serves every frame.
  [[nodiscard]] FramePattern companion(const std::string& path) const;

 private:
  [[nodiscard]] bool depends_on_files(const FramePattern& pattern) const;

  std::vector<FrameRange> frames_;
  FramePattern input_;
  FramePattern output_;
};

// Whether `output` is a whole image that is no older than any of those `inputs` that exist.
bool is_up_to_date(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace midframe::tool
