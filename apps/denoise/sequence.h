// Frame numbers, and the file names that hold them.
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

// A pattern is a run of #, one for each digit, or %d or %0Nd. Only the last one in a path counts.
bool has_frame_pattern(const std::string& path);
// A path with no pattern comes back as it is.
std::string with_frame(const std::string& path, int frame);

}  // namespace midframe::tool
