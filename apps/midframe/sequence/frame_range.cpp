#include "sequence/frame_range.h"

#include <charconv>
#include <numeric>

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

std::vector<FrameRange> ranges_of(const std::vector<int>& frames) {
  std::vector<FrameRange> runs;
  for (const int frame : frames) {
    if (runs.empty() || runs.back().last + 1 != frame) runs.push_back({frame, frame});
    runs.back().last = frame;
  }
  return runs;
}

std::string describe_gaps(const std::vector<FrameRange>& runs) {
  const int64_t count = count_frames(runs);
  const auto distance = [&](size_t run) { return int64_t{runs[run].first} - runs[run - 1].last; };
  int64_t step = count > 2 && count == std::ssize(runs) ? 0 : 1;
  for (size_t run = 1; run < runs.size(); ++run) step = std::gcd(step, distance(run));
  for (size_t run = 1; run < runs.size(); ++run) {
    if (distance(run) == step) continue;
    const int64_t more = (int64_t{runs.back().last} - runs.front().first) / step - count;
    return text("frame ", runs[run - 1].last + step, more > 0 ? text(" and ", more, " more are") : " is",
                " missing between ", runs.front().first, " and ", runs.back().last);
  }
  return "";
}

}  // namespace midframe::tool
