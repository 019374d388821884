#include "upscale/sequence_files.h"

#include <filesystem>
#include <utility>

#include "support/failure.h"
#include "support/interrupt.h"
#include "support/output_file.h"

namespace midframe::tool {
namespace {

std::optional<int> number_in_name(const std::filesystem::path& file) {
  const std::string stem = file.stem().string();
  return parse_number<int>(stem.substr(stem.find_last_not_of("0123456789") + 1));
}

}  // namespace

SequenceFiles::SequenceFiles(InputSettings patterns, const std::string& output_pattern,
                             std::optional<FrameRange> frames, int default_number)
    : patterns_(std::move(patterns)),
      sequence_(patterns_.colour.file, output_pattern,
                frames ? std::vector{*frames} : std::vector<FrameRange>()),
      depth_(sequence_.companion(patterns_.depth.file)),
      motion_(sequence_.companion(patterns_.motion.file)) {
  if (sequence_.frames().empty()) {
    frames_.first = frames_.last = number_in_name(patterns_.colour.file).value_or(default_number);
  } else {
    frames_ = {sequence_.frames().front().first, sequence_.frames().back().last};
  }
}

InputSettings SequenceFiles::input(int number) const {
  InputSettings settings = patterns_;
  settings.colour.file = sequence_.input().at(number);
  settings.depth.file = depth_.at(number);
  settings.motion.file = motion_.at(number);
  return settings;
}

void SequenceFiles::check(const std::vector<std::string>& others) const {
  InputSet inputs;
  for (const std::string& file : others) std::ignore = inputs.add(file);
  for (int64_t i = 0; i < frames_.count(); ++i) {
    stop_if_interrupted();
    const InputSettings frame = input(frames_.frame(i));
    for (const std::string& file : {frame.colour.file, frame.depth.file, frame.motion.file}) {
      if (file.empty()) continue;
      if (const std::error_code error = inputs.add(file))
        fail(file, ": frame ", frames_.frame(i), " is missing: ", error.message());
    }
  }
  for (int64_t i = 0; i < frames_.count(); ++i) {
    const std::string file = output(frames_.frame(i));
    if (inputs.is_replaced_by(file)) fail(file, ": the output is also an input");
  }
  const OutputFile trial(output(frames_.first));
}

}  // namespace midframe::tool
