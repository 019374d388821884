#include "backends/gpu/conv_weights.h"

#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/half.h"

namespace mf::gpu {
namespace {

constexpr int kSide = 3;

// Along one axis an even output sees its coarse pixels through taps {0} and {1, 2}; an odd one through
// {0, 1} and {2}.
std::array<int, 2> coarse_taps(int parity, int tap) {
  return tap == 0 ? std::array{0, parity + 1} : std::array{parity + 1, kSide};
}

}  // namespace

ConvWeights::ConvWeights(const ConvStep& conv, int block) : conv_(conv), block_(block) {}

int ConvWeights::output_blocks() const { return ceil_div(conv_.output_channels, block_); }

std::vector<ConvWeights::Tap> ConvWeights::taps(int phase) const {
  std::vector<Tap> result;
  for (int first = 0; first < conv_.coarse_channels; first += block_) {
    for (int i = 0; i < 4; ++i) {
      result.push_back({first, std::min(block_, conv_.coarse_channels - first), coarse_taps(phase / 2, i % 2),
                        coarse_taps(phase % 2, i / 2)});
    }
  }
  for (int first = 0; first < conv_.fine_channels; first += block_) {
    for (int i = 0; i < kSide * kSide; ++i) {
      result.push_back({conv_.coarse_channels + first,
                        std::min(block_, conv_.fine_channels - first),
                        {i % kSide, i % kSide + 1},
                        {i / kSide, i / kSide + 1}});
    }
  }
  return result;
}

float ConvWeights::weight(const Tap& tap, int output, int channel_in_block) const {
  if (output >= conv_.output_channels || channel_in_block >= tap.channel_count) return 0;
  const int inputs = conv_.coarse_channels + conv_.fine_channels;
  const float* taps =
      &conv_.weights[static_cast<size_t>(output * inputs + tap.first_channel + channel_in_block) * kSide *
                     kSide];
  float sum = 0;
  for (int row = tap.rows[0]; row < tap.rows[1]; ++row) {
    for (int column = tap.columns[0]; column < tap.columns[1]; ++column) sum += taps[row * kSide + column];
  }
  return sum;
}

void ConvWeights::append_quad(std::vector<float>& values, const Tap& tap, int quad) const {
  for (int i = 0; i < kQuad * kQuad; ++i) values.push_back(weight(tap, quad * kQuad + i % kQuad, i / kQuad));
}

PackedWeights ConvWeights::packed_later(std::vector<int> choices, uint64_t bytes,
                                        std::function<std::vector<std::byte>()> pack) const {
  std::vector<std::span<const std::byte>> sources;
  for (const ConvStep* conv = &conv_; conv != nullptr; conv = conv->leader.get())
    sources.insert(sources.end(),
                   {std::as_bytes(std::span(conv->weights)), std::as_bytes(std::span(conv->bias))});
  choices.insert(choices.begin(), {-block_, conv_.coarse_channels, conv_.fine_channels,
                                   conv_.epilogue ? 1 : 0, conv_.has_winograd_rows ? 1 : 0});
  return {.sources = std::move(sources),
          .layout = std::move(choices),
          .bytes = bytes,
          .pack = [bytes, pack = std::move(pack)](std::byte* zeros) {
            const std::vector<std::byte> packed = pack();
            if (packed.size() != bytes) fail(Fault::kInternal, "its weights were miscounted");
            std::ranges::copy(packed, zeros);
          }};
}

void ConvWeights::describe(StepKernel& step) const {
  step.channel_counts = {ceil_div(conv_.coarse_channels, block_), ceil_div(conv_.fine_channels, block_),
                         output_blocks()};
  step.kernel.constants[kRelu] = conv_.relu ? 1 : 0;
  step.kernel.constants[kPool] = conv_.pool ? 1 : 0;
  step.kernel.constants[kUpsample] = conv_.coarse_channels > 0 ? 1 : 0;
  if (!conv_.has_unbounded_sources) return;
  step.kernel.meets_non_finite = true;
  step.kernel.constants[kKeepsNan] = 1;
  step.kernel.constants[kSpareChannels] = output_blocks() * block_ - conv_.output_channels;
}

void append_values(std::vector<std::byte>& bytes, const std::vector<float>& values, ElementType type) {
  const size_t start = bytes.size();
  bytes.resize(start + values.size() * size_of(type));
  if (type == ElementType::kFloat32) {
    std::memcpy(&bytes[start], values.data(), values.size() * sizeof(float));
    return;
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) > kHalfMax)
      fail(Fault::kUnsupported, "the weight ", values[i], " is too large for fp16; use fp32");
    const uint16_t half = float_to_half(values[i]);
    std::memcpy(&bytes[start + i * sizeof(half)], &half, sizeof(half));
  }
}

}  // namespace mf::gpu
