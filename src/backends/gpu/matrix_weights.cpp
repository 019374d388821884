#include "backends/gpu/matrix_weights.h"

#include "base/arithmetic.h"

namespace mf::gpu {
namespace {

constexpr int kHalvesALoad = 8;
constexpr int kTapColumns = 3;

// NVIDIA's registers hold the second and third pair of elements the other way round. Storing them so
// spares the kernel four moves a matrix.
int element_at(int position, const MatrixLayout& layout) {
  return layout.lane_pixels == 2 ? (position & ~6) | (position & 2) << 1 | (position & 4) >> 1 : position;
}

// Where an input of a matrix lies in a narrow source's run of channels, whose pairs the lanes take in turn.
int run_position(int input, const MatrixLayout& layout) {
  if (layout.lane_inputs == 1) return input;
  const auto [lane, element] = std::div(input, layout.lane_inputs);
  return 2 * (element / 2 * (layout.shape.block / layout.lane_inputs) + lane) + element % 2;
}

}  // namespace

MatrixWeights::MatrixWeights(const ConvStep& conv, const MatrixLayout& layout, int narrow_channels)
    : conv_(conv), layout_(layout), weights_(conv, layout.shape.block), narrow_channels_(narrow_channels) {}

int MatrixWeights::output_blocks() const {
  return conv_.epilogue ? ceil_div(kTapColumns * kQuad, layout_.shape.block) : weights_.output_blocks();
}

bool MatrixWeights::has_pairs() const { return conv_.coarse_channels > 0 && !conv_.has_unbounded_sources; }

std::vector<ConvWeights::Tap> MatrixWeights::taps(int phase) const {
  const int fine_columns = conv_.epilogue ? 1
                           : narrow_channels_ != 0
                               ? ceil_div(kTapColumns * narrow_channels_, layout_.shape.block)
                               : kTapColumns;
  constexpr std::array<std::array<int, 2>, 3> kPairTerms{{{0, 3}, {2, 3}, {1, 2}}};
  std::vector<ConvWeights::Tap> result;
  for (const ConvWeights::Tap& tap : weights_.taps(phase)) {
    const bool is_coarse = tap.first_channel < conv_.coarse_channels;
    if (!is_coarse || !has_pairs()) {
      if (is_coarse || tap.columns[0] < fine_columns) result.push_back(tap);
    } else if (tap.rows[0] == 0 && tap.columns[0] == 0) {
      for (const auto& rows : kPairTerms) {
        for (const auto& columns : kPairTerms)
          result.push_back({tap.first_channel, tap.channel_count, rows, columns});
      }
    }
  }
  return result;
}

float MatrixWeights::weight(ConvWeights::Tap tap, int output, int input) const {
  int column = 0;
  if (conv_.epilogue) {
    column = output / kQuad;
    output %= kQuad;
  } else if (narrow_channels_ != 0 && tap.first_channel >= conv_.coarse_channels) {
    const int position = tap.columns[0] * layout_.shape.block + run_position(input, layout_);
    column = position / narrow_channels_;
    input = position % narrow_channels_;
  } else {
    return weights_.weight(tap, output, input);
  }
  tap.columns = {column, column + 1};
  return column < kTapColumns ? weights_.weight(tap, output, input) : 0;
}

float MatrixWeights::bias(int output) const {
  return conv_.epilogue && output >= kQuad ? 0 : weights_.bias(output);
}

// A lane's share of a matrix is split into loads, and the lanes' loads lie side by side.
void MatrixWeights::append_matrix(std::vector<float>& values, const ConvWeights::Tap& tap, int block) const {
  for (int part = 0; part < layout_.lane_weights; part += kHalvesALoad) {
    for (int lane = 0; lane < layout_.lanes; ++lane) {
      for (int i = part; i < part + kHalvesALoad; ++i) {
        const auto [output, input] = layout_.weights[lane * layout_.lane_weights + element_at(i, layout_)];
        values.push_back(weight(tap, block * layout_.shape.block + output, input));
      }
    }
  }
}

uint64_t MatrixWeights::bytes(int tile_blocks) const {
  const uint64_t matrix_bytes =
      static_cast<uint64_t>(layout_.lanes) * layout_.lane_weights * sizeof(uint16_t);
  return round_up(output_blocks(), tile_blocks) *
         (static_cast<uint64_t>(layout_.lanes) * layout_.lane_sums() * sizeof(float) +
          matrix_bytes * phase_count() * tap_count());
}

void MatrixWeights::append(std::vector<std::byte>& bytes, int tile_blocks) const {
  const int padded_blocks = round_up(output_blocks(), tile_blocks);
  std::vector<float> values;
  for (int block = 0; block < padded_blocks; ++block) {
    for (int part = 0; part < layout_.lane_sums(); part += kQuad) {
      for (int lane = 0; lane < layout_.lanes; ++lane) {
        const int first = block * layout_.shape.block + layout_.rules.back().at(lane);
        for (int i = part; i < part + kQuad; ++i) values.push_back(bias(first + i / layout_.lane_pixels));
      }
    }
  }
  append_values(bytes, values, ElementType::kFloat32);

  for (int first = 0; first < padded_blocks; first += tile_blocks) {
    for (int phase = 0; phase < phase_count(); ++phase) {
      values.clear();
      for (const ConvWeights::Tap& tap : taps(phase)) {
        for (int block = first; block < first + tile_blocks; ++block) append_matrix(values, tap, block);
      }
      append_values(bytes, values, ElementType::kFloat16);
    }
  }
}

}  // namespace mf::gpu
