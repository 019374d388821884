#include <cmath>

#include "fuzzer.h"
#include "support/failure.h"
#include "upscale/jitter_table.h"

void fuzz::try_file(std::span<const std::byte> file) {
  using namespace midframe::tool;
  constexpr FrameRange kRanges[] = {{1, 2}, {1, 1}, {-1, 1, 2}, {INT32_MIN, INT32_MAX}};
  const FrameRange& frames = kRanges[file.size() % std::size(kRanges)];
  try {
    const std::vector<Pair> jitters = read_jitter_table(file, frames, {1, -1});
    expect(std::ssize(jitters) == frames.count(), "each frame has a jitter");
    for (const Pair& jitter : jitters)
      expect(std::abs(jitter.x) <= 0.5 && std::abs(jitter.y) <= 0.5, "jitter is within half a pixel");
  } catch (const Failure&) {
    return;
  }
}
