#include "upscale/sequence_files.h"

#include <filesystem>
#include <set>

#include "support/failure.h"
#include "support/interrupt.h"
#include "support/output_file.h"

namespace midframe::tool {

InputSettings settings_of_frame(InputSettings patterns, int number) {
  for (Source* source : {&patterns.colour, &patterns.depth, &patterns.motion})
    source->file = with_frame(source->file, number);
  return patterns;
}

void check_sequence_files(const InputSettings& patterns, const std::string& output_pattern,
                          const FrameRange& frames, const std::vector<std::string>& others) {
  std::error_code error;
  std::set<std::filesystem::path> inputs;
  for (const std::string& file : others) inputs.insert(std::filesystem::canonical(file, error));
  for (int64_t i = 0; i < frames.count(); ++i) {
    stop_if_interrupted();
    const InputSettings frame = settings_of_frame(patterns, frames.frame(i));
    for (const std::string& file : {frame.colour.file, frame.depth.file, frame.motion.file}) {
      if (file.empty()) continue;
      inputs.insert(std::filesystem::canonical(file, error));
      if (error) fail(file, ": frame ", frames.frame(i), " is missing: ", error.message());
    }
  }
  for (int64_t i = 0; i < frames.count(); ++i) {
    const std::string file = with_frame(output_pattern, frames.frame(i));
    const std::filesystem::path existing = std::filesystem::canonical(file, error);
    if (!error && inputs.contains(existing)) fail(file, ": the output is also an input");
  }
  const OutputFile trial(with_frame(output_pattern, frames.first));
}

}  // namespace midframe::tool
