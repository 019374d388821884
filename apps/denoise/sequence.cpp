#include "denoise/sequence.h"

#include <charconv>
#include <filesystem>
#include <iomanip>
#include <optional>

#include "support/failure.h"

namespace midframe::tool {
namespace {

bool take_number(std::string_view& rest, int& number) {
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
  rest.remove_prefix(end - rest.data());
  return error == std::errc();
}

bool take(std::string_view& rest, char wanted) {
  if (!rest.starts_with(wanted)) return false;
  rest.remove_prefix(1);
  return true;
}

struct Pattern {
  size_t start;
  size_t length;
  int digits;
};

std::optional<Pattern> last_pattern(const std::string& path) {
  for (size_t i = path.size(); i-- > 0;) {
    const std::string_view rest = std::string_view(path).substr(i);
    if (rest.starts_with('#')) {
      const size_t start = path.find_last_not_of('#', i) + 1;
      return Pattern{start, i + 1 - start, static_cast<int>(i + 1 - start)};
    }
    if (rest.starts_with("%d")) return Pattern{i, 2, 1};
    if (rest.size() >= 4 && rest.starts_with("%0") && rest[2] >= '1' && rest[2] <= '9' && rest[3] == 'd') {
      return Pattern{i, 4, rest[2] - '0'};
    }
  }
  return std::nullopt;
}

// A folder that exists under its very name, such as "take #2", holds no pattern.
std::optional<Pattern> find_pattern(const std::string& path) {
  const std::optional<Pattern> pattern = last_pattern(path);
  const size_t slash = pattern ? path.find('/', pattern->start) : std::string::npos;
  std::error_code error;
  if (slash != std::string::npos && std::filesystem::is_directory(path.substr(0, slash), error))
    return std::nullopt;
  return pattern;
}

}  // namespace

FrameRange parse_frame_range(std::string_view range) {
  std::string_view rest = range;
  FrameRange frames;
  bool valid = take_number(rest, frames.first);
  frames.last = frames.first;
  if (valid && take(rest, '-')) valid = take_number(rest, frames.last);
  if (valid && take(rest, 'x')) valid = take_number(rest, frames.step);
  if (!valid || !rest.empty() || frames.last < frames.first || frames.step < 1) {
    throw WrongCall(text("--frames: ", in_quotes(range), " is not a rising range such as 1-100 or 1-100x2"));
  }
  return frames;
}

std::vector<FrameRange> parse_frame_list(std::string_view list) {
  std::vector<FrameRange> ranges;
  for (const std::string_view piece : split(list, ",")) {
    const FrameRange range = parse_frame_range(piece);
    require(ranges.empty() || ranges.back().frame(ranges.back().count() - 1) < range.first,
            text("--frames: ", in_quotes(piece), " does not come after the frames before it"));
    ranges.push_back(range);
  }
  return ranges;
}

int64_t count_frames(const std::vector<FrameRange>& list) {
  int64_t count = 0;
  for (const FrameRange& range : list) count += range.count();
  return count;
}

int frame_at(const std::vector<FrameRange>& list, int64_t index) {
  auto range = list.begin();
  for (; index >= range->count(); ++range) index -= range->count();
  return range->frame(index);
}

bool has_frame_pattern(const std::string& path) { return find_pattern(path).has_value(); }

std::string with_frame(const std::string& path, int frame) {
  const std::optional<Pattern> pattern = find_pattern(path);
  if (!pattern) return path;
  const std::string number = text(std::internal, std::setfill('0'), std::setw(pattern->digits), frame);
  return std::string(path).replace(pattern->start, pattern->length, number);
}

}  // namespace midframe::tool
