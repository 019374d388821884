#include "backends/gpu/matrix_layout.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace mf::gpu {
namespace {

enum Record { kWeights, kPixels, kSums, kProduct };

struct Element {
  int row = 0;
  int column = 0;
};
using LaneElements = std::vector<std::vector<Element>>;  // [lane][element]

std::span<const float> record_of(std::span<const float> report, int lane, Record record) {
  return report.subspan((4 * lane + record) * kProbeRecord, kProbeRecord);
}

// Every matrix was loaded with its elements' own row-major indices.
LaneElements read_lanes(std::span<const float> report, int lanes, Record record, int rows, int columns) {
  auto whole_number = [](float value, int end) {
    if (!std::isfinite(value) || value < 0 || value >= static_cast<float>(end) ||
        value != std::floor(value)) {
      fail(Fault::kDevice, "a cooperative matrix did not keep what was loaded into it");
    }
    return static_cast<int>(value);
  };
  LaneElements by_lane(lanes);
  const int count = whole_number(report[record * kProbeRecord], kProbeRecord);
  for (int lane = 0; lane < lanes; ++lane) {
    for (const float value : record_of(report, lane, record).subspan(1, count)) {
      const int index = whole_number(value, rows * columns);
      by_lane[lane].push_back({index / columns, index % columns});
    }
  }
  return by_lane;
}

void check_product(MatrixShape shape, const LaneElements& sums, std::span<const float> report) {
  for (size_t lane = 0; lane < sums.size(); ++lane) {
    for (size_t i = 0; i < sums[lane].size(); ++i) {
      const auto [row, column] = sums[lane][i];
      int expected = row * shape.columns + column;
      for (int k = 0; k < shape.block; ++k)
        expected += (row * shape.block + k) * (k * shape.columns + column);
      // Integers of this size are exact in fp32; the slack is for units that keep fewer bits inside.
      const float found = record_of(report, static_cast<int>(lane), kProduct)[i + 1];
      if (std::isnan(found) ||
          std::abs(found - static_cast<float>(expected)) > 1e-5F * static_cast<float>(expected)) {
        fail(Fault::kDevice, "a cooperative matrix product gave ", found, " instead of ", expected);
      }
    }
  }
}

// Numbers the rows so that each lane holds a run of channels, each for `pixels` neighbouring columns.
// Returns each row's channel, or nothing if the lanes do not hold such patches.
std::optional<std::vector<int>> number_rows(const LaneElements& by_lane, int rows, int pixels) {
  std::vector<int> channels(rows, -1);
  int next = 0;
  for (const std::vector<Element>& held : by_lane) {
    const bool is_new = channels[held[0].row] < 0;
    const int first = is_new ? next : channels[held[0].row];
    const int run = static_cast<int>(held.size()) / pixels;
    if (first % run != 0 || held[0].column % pixels != 0) return std::nullopt;
    for (int i = 0; i < std::ssize(held); ++i) {
      int& channel = channels[held[i].row];
      if (is_new && channel < 0) channel = next++;
      if (channel != first + i / pixels || held[i].column != held[0].column + i % pixels) return std::nullopt;
    }
  }
  return next == rows ? std::optional(channels) : std::nullopt;
}

std::optional<MatrixLayout::LaneRule> find_rule(const std::vector<int>& coordinates) {
  constexpr int kShifts = 11;  // From times 16 to divided by 64.
  const auto lanes = static_cast<int>(coordinates.size());
  int mask = 0;
  for (int bit = 1; bit < lanes; bit *= 2) mask |= coordinates[bit] != 0 ? bit : 0;
  for (int shift = 0; shift < kShifts; ++shift) {
    int lane = 0;
    while (lane < lanes && coordinates[lane] == MatrixLayout::LaneRule{mask, shift}.at(lane)) ++lane;
    if (lane == lanes) return MatrixLayout::LaneRule{mask, shift};
  }
  return std::nullopt;
}

}  // namespace

std::optional<MatrixLayout> read_probe(MatrixShape shape, int lanes, std::span<const float> report) {
  const LaneElements weights = read_lanes(report, lanes, kWeights, shape.block, shape.block);
  const LaneElements pixels = read_lanes(report, lanes, kPixels, shape.block, shape.columns);
  const LaneElements sums = read_lanes(report, lanes, kSums, shape.block, shape.columns);
  check_product(shape, sums, report);
  if (weights[0].empty() || pixels[0].empty() || sums[0].size() < 2) return std::nullopt;

  const bool gathers = std::ssize(pixels[0]) == shape.columns && pixels[0][0].row == pixels[0][1].row;
  MatrixLayout layout{.shape = shape,
                      .lanes = lanes,
                      .lane_weights = static_cast<int>(weights[0].size()),
                      .lane_inputs = gathers ? 1 : static_cast<int>(pixels[0].size()),
                      .lane_pixels = sums[0][0].row == sums[0][1].row ? 2 : 1};
  layout.lane_outputs = static_cast<int>(sums[0].size()) / layout.lane_pixels;
  // The kernel moves weights eight at a time, inputs and biases four, and outputs two.
  if (layout.lane_weights % 8 != 0 || (!gathers && layout.lane_inputs % 4 != 0) ||
      layout.lane_sums() % 4 != 0 || layout.lane_outputs % 2 != 0)
    return std::nullopt;

  const auto inputs = number_rows(pixels, shape.block, gathers ? shape.columns : 1);
  const auto outputs = number_rows(sums, shape.block, layout.lane_pixels);
  if (!inputs || !outputs) return std::nullopt;
  std::array<std::vector<int>, 4> coordinates;
  for (int lane = 0; lane < lanes; ++lane) {
    const Element input = pixels[lane][0];
    const Element output = sums[lane][0];
    const std::array first{input.column, (*inputs)[input.row], output.column, (*outputs)[output.row]};
    for (size_t i = 0; i < first.size(); ++i) coordinates[i].push_back(first[i]);
    for (const Element weight : weights[lane])
      layout.weights.push_back({(*outputs)[weight.row], (*inputs)[weight.column]});
  }
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const auto rule = find_rule(coordinates[i]);
    if (!rule) return std::nullopt;
    layout.rules[i] = *rule;
  }
  // Pooling takes the neighbouring pixel from the neighbouring lane.
  if (layout.lane_pixels == 1 && (coordinates[2][1] != 1 || coordinates[3][1] != 0)) return std::nullopt;
  return layout;
}

bool hold_alike(int lanes, std::span<const float> report, std::span<const float> other) {
  for (int lane = 0; lane < lanes; ++lane) {
    for (const Record record : {kWeights, kPixels, kSums}) {
      const size_t used = 1 + static_cast<size_t>(record_of(report, lane, record)[0]);
      if (!std::ranges::equal(record_of(report, lane, record).first(used),
                              record_of(other, lane, record).first(used)))
        return false;
    }
  }
  return true;
}

}  // namespace mf::gpu
