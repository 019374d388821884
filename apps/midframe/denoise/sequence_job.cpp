#include "denoise/sequence_job.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "image/formats.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/input_file.h"
#include "support/system.h"

namespace midframe::tool {
namespace {

bool exists_as_typed(const std::string& path) {
  std::error_code error;
  return std::filesystem::exists(std::filesystem::symlink_status(system_path(path), error));
}

std::vector<FrameRange> find_frames(FramePattern& pattern, const std::string& path) {
  const auto [frames, others] = pattern.match_files();
  if (frames.empty()) {
    if (others.empty()) fail(path, ": no file has this name or matches it as a pattern");
    fail(path, ": the pattern does not fit the sequence; ", others.front(), " has another padding");
  }
  if (!others.empty()) {
    print_warning(text(path, ": files with another padding are left out: ", others.front(),
                       others.size() > 1 ? text(" and ", others.size() - 1, " more") : ""));
  }
  return ranges_of(frames);
}

// Only decoding shows that all of a file is there: a copy that broke off may already have its full size.
bool is_whole_image(const std::string& path) try {
  const Bytes file = read_file(path, kMaxImageBytes, check_image_header);
  return naming_failures(path, [&] {
    const Image image = decode_image(file);
    // An EXR's deep parts have no channels here, and are read only when they are copied.
    if (std::ranges::any_of(image.parts, [](const Part& part) { return part.channels.empty(); }))
      encode_image(image, "none");
    // A JPEG can be decoded without the marker that ends it.
    return image.format != FileFormat::kJpeg || as_text(file).ends_with("\xFF\xD9");
  });
} catch (const Failure&) {
  return false;
}

}  // namespace

bool Sequence::is_pattern(const std::string& input, bool has_frames) {
  return FramePattern(input).has_placeholder() && (has_frames || !exists_as_typed(input));
}

Sequence::Sequence(const std::string& input, std::vector<FrameRange> frames)
    : frames_(std::move(frames)), input_(input), output_(FramePattern::literal("")) {
  if (!is_pattern(input, !frames_.empty())) {
    require(frames_.empty(), input + ": with --frames the name needs a pattern such as #### or %04d");
    input_ = FramePattern::literal(input);
  } else if (frames_.empty()) {
    frames_ = find_frames(input_, input);
  } else if (depends_on_files(input_)) {
    input_.match_files();
  }
}

Sequence::Sequence(const std::string& input, const std::string& output, std::vector<FrameRange> frames)
    : Sequence(input, std::move(frames)) {
  output_ = output_for(output);
}

FramePattern Sequence::output_for(const std::string& path) const {
  if (frames_.empty()) return FramePattern::literal(path);
  FramePattern pattern(path);
  require(pattern.has_placeholder(), path + ": a sequence's output needs a pattern such as #### or %04d");
  pattern.pad_like(input_);
  return pattern;
}

bool Sequence::depends_on_files(const FramePattern& pattern) const {
  return pattern.has_open_width() || frames_.front().first < 0;
}

FramePattern Sequence::companion(const std::string& path) const {
  if (frames_.empty()) return FramePattern::literal(path);
  FramePattern pattern(path);
  pattern.pad_like(input_);
  const bool exists = exists_as_typed(path);
  if (!exists && !depends_on_files(pattern)) return pattern;
  const bool has_frames = !pattern.match_files().frames.empty();
  return exists && !has_frames ? FramePattern::literal(path) : pattern;
}

bool is_up_to_date(const std::string& output, const std::vector<std::string>& inputs) {
  std::error_code error;
  const auto written = std::filesystem::last_write_time(system_path(output), error);
  if (error) return false;
  for (const std::string& input : inputs) {
    if (const auto changed = std::filesystem::last_write_time(system_path(input), error);
        !error && changed > written)
      return false;
  }
  return is_whole_image(output);
}

}  // namespace midframe::tool
