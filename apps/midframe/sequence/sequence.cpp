#include "sequence/sequence.h"

#include <utility>

#include "support/console.h"
#include "support/failure.h"
#include "support/system.h"

namespace midframe::tool {
namespace {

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

}  // namespace

bool Sequence::is_pattern(const std::string& input, bool has_frames) {
  return FramePattern(input).has_placeholder() && (has_frames || !name_exists(input));
}

Sequence::Sequence(const std::string& input, std::vector<FrameRange> frames)
    : frames_(std::move(frames)), input_(input), output_(FramePattern::literal("")) {
  if (!is_pattern(input, !frames_.empty())) {
    require(frames_.empty(), input + ": with --frames the name needs a pattern such as #### or %04d");
    input_ = FramePattern::literal(input);
  } else if (frames_.empty()) {
    frames_ = find_frames(input_, input);
    if (const std::string gaps = describe_gaps(frames_); !gaps.empty()) gap_warning_ = input + ": " + gaps;
  } else if (depends_on_files(input_)) {
    input_.match_files();
  }
}

Sequence::Sequence(const std::string& input, const std::string& output, std::vector<FrameRange> frames)
    : Sequence(input, std::move(frames)) {
  output_ = output_for(output);
}

void Sequence::warn_of_gaps() const {
  if (!gap_warning_.empty()) print_warning(gap_warning_);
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
  const bool exists = name_exists(path);
  if (!exists && !depends_on_files(pattern)) return pattern;
  const bool has_frames = !pattern.match_files().frames.empty();
  return exists && !has_frames ? FramePattern::literal(path) : pattern;
}

}  // namespace midframe::tool
