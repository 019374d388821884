// Ranges of frame numbers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace midframe::tool {

struct FrameRange {
  int first = 0;
  int last = 0;
  int step = 1;

  [[nodiscard]] int64_t count() const { return (int64_t{last} - first) / step + 1; }
  [[nodiscard]] int frame(int64_t index) const { return static_cast<int>(first + index * step); }
};

// "7", "1-100" or "1-100x2"; numbers may be negative. Throws WrongCall.
FrameRange parse_frame_range(std::string_view range);

// Ranges with commas between, each after the one before.
std::vector<FrameRange> parse_frame_list(std::string_view list);
int64_t count_frames(const std::vector<FrameRange>& list);
int frame_at(const std::vector<FrameRange>& list, int64_t index);

// The runs of neighbours among rising frames.
std::vector<FrameRange> ranges_of(const std::vector<int>& frames);
// A sentence on the frames that are missing between such runs. Empty for none, and for three or more frames
// at even steps, as in a sequence rendered on twos.
std::string describe_gaps(const std::vector<FrameRange>& runs);

}  // namespace midframe::tool
