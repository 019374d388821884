#include "denoise/shot_plan.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>
#include <utility>

#include "denoise/up_to_date.h"
#include "support/interrupt.h"
#include "support/system.h"

namespace midframe::tool {
namespace {

std::vector<int> window_around(int number) {
  std::vector<int> numbers;
  for (int64_t other = int64_t{number} - MF_WINDOW_RADIUS; other <= int64_t{number} + MF_WINDOW_RADIUS;
       ++other) {
    if (std::in_range<int>(other)) numbers.push_back(static_cast<int>(other));
  }
  return numbers;
}

std::vector<PlannedFrame> plan_windows(const std::vector<FrameRange>& asked, bool skips_existing,
                                       const ShotFiles& files) {
  std::map<int, PlannedFrame> frames;
  const auto frame = [&](int number) -> PlannedFrame& {
    return frames.try_emplace(number, PlannedFrame{number, false, false, false}).first->second;
  };
  for (int64_t index = 0, count = count_frames(asked); index < count; ++index) {
    stop_if_interrupted();
    const int number = frame_at(asked, index);
    frame(number).is_asked = true;
    std::vector<std::string> inputs;
    for (const int other : window_around(number))
      std::ranges::copy(files.inputs(other), std::back_inserter(inputs));
    if (skips_existing && is_up_to_date(files.output(number), inputs)) continue;
    frame(number).is_written = true;
    for (const int other : window_around(number)) {
      if (other == number || path_exists(files.inputs(other).front())) frame(other).is_read = true;
    }
  }
  const auto planned = std::views::values(frames);
  return {planned.begin(), planned.end()};
}

std::vector<PlannedFrame> plan_histories(const std::vector<FrameRange>& asked, bool skips_existing,
                                         const ShotFiles& files) {
  std::vector<PlannedFrame> frames;
  std::vector<std::string> inputs;
  for (int64_t index = 0, count = count_frames(asked); index < count; ++index) {
    stop_if_interrupted();
    const int number = frame_at(asked, index);
    if (!frames.empty() && frames.back().number + 1 != number) inputs.clear();
    std::ranges::copy(files.inputs(number), std::back_inserter(inputs));
    // The newest file stands for all that the history has come from.
    inputs = {std::ranges::max(inputs, {}, [](const std::string& path) {
      std::error_code error;
      return std::filesystem::last_write_time(system_path(path), error);
    })};
    frames.push_back(
        {.number = number, .is_written = !skips_existing || !is_up_to_date(files.output(number), inputs)});
  }
  const PlannedFrame* next = nullptr;
  for (PlannedFrame& frame : std::views::reverse(frames)) {
    frame.is_read =
        frame.is_written || (next != nullptr && next->is_read && next->number == frame.number + 1);
    next = &frame;
  }
  return frames;
}

}  // namespace

std::vector<PlannedFrame> plan_shot(const std::vector<FrameRange>& asked, mf_temporal temporal,
                                    bool skips_existing, const ShotFiles& files) {
  return (temporal == MF_TEMPORAL_WINDOW ? plan_windows : plan_histories)(asked, skips_existing, files);
}

}  // namespace midframe::tool
