// Where a device keeps the elements of its cooperative matrices. Vulkan leaves that open, so it is probed.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mf::gpu {

// Weights are block x block; pixels and sums are block x columns. fp16 in, fp32 sums.
struct MatrixShape {
  int block = 0;
  int columns = 0;

  [[nodiscard]] std::string name() const { return std::to_string(block) + "x" + std::to_string(columns); }
  bool operator==(const MatrixShape&) const = default;
};

// The shapes that the kernels are built for, in order of preference.
constexpr MatrixShape kMatrixShapes[] = {{16, 8}, {16, 16}, {8, 8}};

// Rows are numbered as channels in such a way that what a lane holds is contiguous in memory.
struct MatrixLayout {
  // A coordinate of the first element that a lane holds is  (lane & mask) * 16 >> shift.  A table would
  // be more general, but waiting for it costs the kernel 5%.
  struct LaneRule {
    int mask = 0;
    int shift = 0;

    [[nodiscard]] int at(int lane) const { return (lane & mask) << 4 >> shift; }
  };
  struct WeightPlace {
    int output_channel = 0;
    int input_channel = 0;
  };

  MatrixShape shape;
  int lanes = 0;
  int lane_weights = 0;
  int lane_inputs = 0;
  int lane_outputs = 0;
  int lane_pixels = 0;
  std::array<LaneRule, 4> rules;     // Input column and channel, output column and channel.
  std::vector<WeightPlace> weights;  // [lane][element]

  [[nodiscard]] int lane_sums() const { return lane_outputs * lane_pixels; }
  // Only a software driver gathers, and it takes many seconds to compile large or unrolled tiles.
  [[nodiscard]] bool is_software() const { return lane_inputs == 1; }
};

// The sizes of the buffers of backends/gpu/kernels/matrix_probe.slang, in elements.
constexpr size_t kProbeRecord = 32;
constexpr size_t kProbeCounting = 256;
constexpr size_t probe_report_size(int lanes) { return 4 * kProbeRecord * lanes; }

// Empty if the kernels cannot use this layout. Fails if the device multiplied wrongly.
std::optional<MatrixLayout> read_probe(MatrixShape shape, int lanes, std::span<const float> report);

// Whether the lanes of two probes held the same elements.
bool hold_alike(int lanes, std::span<const float> report, std::span<const float> other);

}  // namespace mf::gpu
