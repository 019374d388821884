// Reading the lane layout of cooperative matrices from the probe kernel's report, with no device.
#include <array>
#include <tuple>
#include <vector>

#include "backends/gpu/matrix_layout.h"
#include "support/faults.h"

namespace mf::test {
namespace {

using Position = std::pair<int, int>;  // Row and column.
using Rule = Position (*)(int lane, int element);

struct Share {
  int count = 0;
  Rule position = nullptr;
};

// What the probe kernel would report on a device with this layout.
std::vector<float> probe_report(gpu::MatrixShape shape, int lanes, const std::array<Share, 3>& shares) {
  std::vector<float> report(gpu::probe_report_size(lanes));
  for (int lane = 0; lane < lanes; ++lane) {
    for (size_t matrix = 0; matrix < shares.size(); ++matrix) {
      float* record = &report[(size_t{4} * lane + matrix) * gpu::kProbeRecord];
      record[0] = static_cast<float>(shares[matrix].count);
      for (int i = 0; i < shares[matrix].count; ++i) {
        const auto [row, column] = shares[matrix].position(lane, i);
        int value = row * (matrix == 0 ? shape.block : shape.columns) + column;
        record[1 + i] = static_cast<float>(value);
        if (matrix != 2) continue;
        for (int k = 0; k < shape.block; ++k) value += (row * shape.block + k) * (k * shape.columns + column);
        record[gpu::kProbeRecord + 1 + i] = static_cast<float>(value);
      }
    }
  }
  return report;
}

// From the PTX manual's mma.m16n8k16.
std::vector<float> nvidia_report() {
  return probe_report(
      {16, 8}, 32,
      {Share{8, [](int lane,
                   int i) { return Position{lane / 4 + i / 4 * 8, lane % 4 * 2 + i % 2 + i / 2 % 2 * 8}; }},
       {4, [](int lane, int i) { return Position{lane % 4 * 2 + i % 2 + i / 2 * 8, lane / 4}; }},
       {4, [](int lane, int i) { return Position{lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2}; }}});
}

TEST(MatrixProbe, MakesALanesShareContiguous) {
  const auto layout = gpu::read_probe({16, 8}, 32, nvidia_report());
  ASSERT_TRUE(layout);
  EXPECT_EQ(std::tuple(layout->lane_inputs, layout->lane_outputs, layout->lane_pixels), std::tuple(4, 2, 2));
  // Lane 23 is number 3 of group 5. Its inputs start at column 5 and channel 3 * 4, and its outputs at
  // column 3 * 2 and channel 5 * 2.
  std::vector<int> first;
  for (const auto rule : layout->rules) first.push_back(rule.at(23));
  EXPECT_EQ(first, (std::vector{5, 12, 6, 10}));
}

TEST(MatrixProbe, PassesOverALayoutThatTheKernelCannotUse) {
  const Share by_column{8, [](int lane, int i) { return Position{i, lane}; }};
  const Share by_diagonal{8, [](int lane, int i) { return Position{i, (lane + i) % 8}; }};
  EXPECT_TRUE(gpu::read_probe({8, 8}, 8, probe_report({8, 8}, 8, {by_column, by_column, by_column})));
  EXPECT_FALSE(gpu::read_probe({8, 8}, 8, probe_report({8, 8}, 8, {by_column, by_diagonal, by_column})));
}

TEST(MatrixProbe, CatchesAWrongProduct) {
  std::vector<float> report = nvidia_report();
  report[(4 * 17 + 3) * gpu::kProbeRecord + 2] *= 1.001F;
  expect_fault(Fault::kDevice, "a cooperative matrix product gave",
               [&] { gpu::read_probe({16, 8}, 32, report); });
}

}  // namespace
}  // namespace mf::test
