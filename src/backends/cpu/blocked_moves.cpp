#include "backends/cpu/blocked_moves.h"

#include <algorithm>
#include <cmath>

namespace mf::cpu {
namespace {

// Calls visit(rows of the tensor, the same pixels of one block) for all of the launch's region.
template <class Visit>
void for_each_span(const LaunchContext& launch, const OperandView& tensor, const Operand& operand,
                   const OperandView& blocked, const Visit& visit) {
  // Few enough that their channels stay in L1 from one block to the next.
  constexpr int kSpanPixels = 64;
  const std::vector<int64_t>& strides = operand.strides;
  const Rect region = launch.region();
  const int channels = blocked.value().channels;
  launch.for_each_row(
      region.width(), [&, first = tensor.first_of(operand), blocks = blocked.blocked()](int y) {
        for (int x = region.x0; x < region.x1; x += kSpanPixels) {
          const int pixels = std::min(kSpanPixels, region.x1 - x);
          for (int channel = 0; channel < channels; channel += kBlock) {
            const Rows rows{first,      operand.type, pixels, std::min(kBlock, channels - channel),
                            strides[2], strides[0]};
            visit(rows.moved(channel * strides[0] + y * strides[1] + x * strides[2]),
                  blocks.at(channel / kBlock, x, y));
          }
        }
      });
}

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

void pack_blocked(const PackStep& step, const LaunchContext& launch, const Primitives& primitives) {
  for_each_span(launch, launch.input(0), step.tensor, launch.output(), [&](const Rows& rows, float* block) {
    primitives.load(rows, block, kBlock);
    if (rows.columns == kBlock) return;
    for (int pixel = 0; pixel < rows.count; ++pixel)
      std::fill(block + pixel * kBlock + rows.columns, block + (pixel + 1) * kBlock, 0.0F);
  });
}

void unpack_blocked(const UnpackStep& step, const LaunchContext& launch, const Primitives& primitives) {
  for_each_span(launch, launch.output(), step.tensor, launch.input(0),
                [&](const Rows& rows, const float* block) { primitives.store(block, kBlock, rows); });
}

void remap(const RemapStep& step, const LaunchContext& launch) {
  const Rect region = launch.region();
  const BlockedView output = launch.output().blocked();
  const int last_block = ceil_div(launch.output().value().channels, kBlock) - 1;
  launch.for_each_row(region.width(), [&](int y) {
    std::fill_n(output.at(last_block, region.x0, y), region.width() * kBlock, 0.0F);
    int channel = 0;
    for (size_t input = 0; input < launch.input_count(); ++input) {
      const BlockedView source = launch.input(input).blocked();
      const int channels = launch.input(input).value().channels;
      for (int block = 0; block * kBlock < channels; ++block) {
        // After a source that ends inside a block, each block of the next one straddles two of the output.
        const int count = std::min(kBlock, channels - block * kBlock);
        const int head = std::min(count, kBlock - channel % kBlock);
        for (int x = region.x0; x < region.x1; ++x) {
          Block values = resample(source, step.resample, block, x, y);
          if (step.relu)
            for (float& value : values) value = std::max(value, 0.0F);
          std::copy_n(values.begin(), head, output.at(channel / kBlock, x, y) + channel % kBlock);
          if (head < count)
            std::copy_n(values.begin() + head, count - head, output.at(channel / kBlock + 1, x, y));
        }
        channel += count;
      }
    }
  });
}

}  // namespace mf::cpu
