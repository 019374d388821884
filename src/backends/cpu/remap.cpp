#include "backends/cpu/remap.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"

namespace mf::cpu {
namespace {

using Block = std::array<float, kBlock>;

Block read_block(const BlockedView& source, int block, int x, int y) {
  Block values{};
  if (source.holds(x, y)) std::copy_n(source.at(block, x, y), kBlock, values.begin());
  return values;
}

Block resample(const BlockedView& source, RemapStep::Resample how, int block, int x, int y) {
  if (how == RemapStep::Resample::kNone) return read_block(source, block, x, y);
  if (how == RemapStep::Resample::kUpsample) return read_block(source, block, x / 2, y / 2);
  Block largest = read_block(source, block, 2 * x, 2 * y);
  for (int corner = 1; corner < 4; ++corner) {
    const Block other = read_block(source, block, 2 * x + corner % 2, 2 * y + corner / 2);
    for (int c = 0; c < kBlock; ++c)
      largest[c] = std::isnan(other[c]) ? other[c] : std::max(largest[c], other[c]);
  }
  return largest;
}

}  // namespace

void remap(const RemapJob& job, int y) {
  const int last_block = ceil_div(job.output_channels, kBlock) - 1;
  std::fill_n(job.output.at(last_block, job.region.x0, y), job.region.width() * kBlock, 0.0F);
  int channel = 0;
  for (const RemapJob::Source& source : job.sources) {
    for (int block = 0; block * kBlock < source.channels; ++block) {
      // After a source that ends inside a block, each block of the next one straddles two of the output.
      const int count = std::min(kBlock, source.channels - block * kBlock);
      const int head = std::min(count, kBlock - channel % kBlock);
      for (int x = job.region.x0; x < job.region.x1; ++x) {
        Block values = resample(source.blocked, job.step.resample, block, x, y);
        if (job.step.relu)
          for (float& value : values) value = std::max(value, 0.0F);
        std::copy_n(values.begin(), head, job.output.at(channel / kBlock, x, y) + channel % kBlock);
        if (head < count)
          std::copy_n(values.begin() + head, count - head, job.output.at(channel / kBlock + 1, x, y));
      }
      channel += count;
    }
  }
}

}  // namespace mf::cpu
