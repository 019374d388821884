// Runs a graph on a back end and on the reference evaluator, and compares the two.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "backends/gpu/standard_shape.h"
#include "compiler/planner.h"
#include "reference/evaluate.h"
#include "runtime/device.h"

namespace mf::test {

// One family of kernels: a SIMD target, or a Vulkan precision with or without matrices.
struct KernelSet {
  std::string name;
  std::string simd_target;  // Empty for Vulkan.
  ElementType precision = ElementType::kFloat32;
  bool uses_matrices = false;
  bool uses_dot_products = true;
  bool uses_lane_layouts = true;
  std::vector<gpu::StandardShape> emulated_shapes;

  // Whether strided steps get the kernels whose names start with "grid_".
  [[nodiscard]] bool uses_grids() const { return uses_matrices && uses_lane_layouts; }
};

// A full run has the emulated ones among them.
std::vector<KernelSet> all_kernel_sets();
std::vector<KernelSet> matrix_kernel_sets();
std::vector<KernelSet> emulated_kernel_sets();
// Opened once. Any warning, a validation message included, fails the test that is running.
Device& device_for(const KernelSet& kernels);
// A line for each step.
std::string kernel_names(const KernelSet& kernels, const Plan& plan);

// They differ, or a copy that overran would put one guard in the place of another. The inputs' is a NaN, so
// that a read of it shows too.
constexpr auto kInputGuard = std::byte{0xFF};
constexpr auto kOutputGuard = std::byte{0xA5};

// How an image lies in memory. The bytes between its pixels are guards, which must survive a run.
struct ImageFormat {
  int channels = 3;
  ElementType type = ElementType::kFloat32;
  int pixel_gap = 0;  // In elements.
  int row_gap = 0;
  bool is_bottom_up = false;
  bool is_in_buffer = true;  // A GPU works on a copy of a host image, which has no guards.
};

struct Case {
  Graph graph;
  std::vector<reference::Array> bound;  // As for reference::evaluate.
  std::vector<ImageFormat> formats;     // One for each of `bound`; only images use theirs.
  bool fuse = true;
  bool allows_half_sums = false;
  TileLimits limits;
  std::optional<uint64_t> subtile_bytes;
  // Errors are measured against each value plus this share of the output's largest.
  double error_floor = 1;

  ValueId add_parameter(double value);
  // Uniform in [low, high].
  ValueId add_image(Extent extent, const ImageFormat& format, double low, double high, std::mt19937& random);
  void add_output(ValueId id, const ImageFormat& format = {});
};

// Returns the plan, for tests that also expect something of it.
Plan expect_matches_reference(const KernelSet& kernels, Case test_case);

}  // namespace mf::test
