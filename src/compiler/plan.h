// A Graph made ready for one Target, as plain data.
//
// Steps are fused nodes. Consecutive steps form fusion groups, which run a sub-tile at a time; consecutive
// fusion groups form segments, which run a tile at a time. See compiler/schedule.h for the launches that
// result.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/rect.h"
#include "compiler/target.h"
#include "compiler/tensor_step.h"
#include "ir/image_op.h"

namespace mf {

// With the output and the weights, WebGPU's eight storage buffers.
constexpr int kMaxStepInputs = 6;

// Tiles that start at multiples of this need the least margin in a U-Net with four poolings.
constexpr int kTileMultiple = 16;

constexpr int kWinogradRows = 4;

// Where a value lives in working memory.
struct Allocation {
  int buffer = -1;
  uint64_t offset = 0;
  uint64_t bytes = 0;

  [[nodiscard]] bool overlaps(const Allocation& other) const {
    return buffer == other.buffer && offset < other.offset + other.bytes && other.offset < offset + bytes;
  }
};

// Blocked tensors: the channels past `channels` in the last block are written as zero.
// Images without a binding: dense fp32 with `channels` channels. Dense values: height x width fp32.
// Tensors and constants: `elements` elements of `type`, which each step sees through its own strides.
// Only blocked tensors are ever held in part; every other value is whole.
struct PlanValue {
  std::string name;
  ValueKind kind = ValueKind::kBlocked;
  int channels = 1;
  Extent extent;
  // For the graph's inputs and then its outputs, the index of the Binding that a run brings; else -1.
  // Bound images, tensors and parameters have no allocation. A bound dense output has one, and is copied out
  // at the end.
  int binding = -1;
  Allocation allocation;
  ElementType type = ElementType::kFloat32;
  int64_t elements = 0;
  // Set for the constants that steps have as inputs. They have no allocation; an executor keeps them with its
  // weights.
  std::shared_ptr<const Tensor> constant;
  StateRole state = StateRole::kNone;
  // When not 0, a blocked tensor is one block of this many channels, which is fewer than the target's.
  int narrow_channels = 0;

  [[nodiscard]] bool is_bound_image() const { return kind == ValueKind::kImage && binding >= 0; }
  [[nodiscard]] bool is_bound_tensor() const { return kind == ValueKind::kTensor && binding >= 0; }
  [[nodiscard]] uint64_t tensor_bytes() const { return elements * size_of(type); }
};

// A 3x3 convolution with padding 1 of up to two stacked sources: a coarse one, seen through 2x nearest
// upsampling, and a fine one. Inputs: the coarse source if any, the fine one if any, then the epilogue's
// others.
struct ConvStep {
  int coarse_channels = 0;
  int fine_channels = 0;
  int output_channels = 0;
  std::vector<float> weights;  // [output][coarse, then fine][3][3]
  std::vector<float> bias;
  bool relu = false;
  // At most one of these follows the activation, and only where there is no coarse source.
  bool pool = false;
  std::optional<op::Image> epilogue;
  // A source may hold NaN or infinity, which must spoil no more than the sums that it is part of. Blocked
  // tensors that come from an image operator alone never do, and their kernels take no such care.
  bool has_unbounded_sources = false;
  // Its rows are evaluated in Winograd tiles of kWinogradRows, counted from the image's top. Every region is
  // made of whole tiles, because a result's rounding depends on all rows of its tile.
  bool has_winograd_rows = false;
  // Net of upsamplings, since the start of its partition. Unlike a size, this is the same for every job.
  int poolings = 0;
  // A convolution with at most a ReLU, which reads the step's source and makes the fine source of this one.
  // Its result never leaves the kernel.
  std::shared_ptr<const ConvStep> leader;
};

// What is left of upsampling, pooling, stacking and ReLU when no convolution absorbs them: one or two
// inputs are resampled alike, stacked, and perhaps rectified.
struct RemapStep {
  enum class Resample { kNone, kUpsample, kPool };
  Resample resample = Resample::kNone;
  bool relu = false;
};

// Copy floats between a blocked tensor and a strided one, which is seen as [channels, height, width] through
// `tensor`.
// Like the other steps on blocked tensors, a launch does one rectangle.
struct PackStep {
  Operand tensor;
};
struct UnpackStep {
  Operand tensor;
};

using StepOperation = std::variant<ConvStep, RemapStep, PackStep, UnpackStep, TensorStep, op::Image>;

// Whether the step has a single launch, which is never tiled.
inline bool runs_whole(const StepOperation& operation) {
  return std::holds_alternative<TensorStep>(operation) || has_access(operation, ImageTraits::Access::kWhole);
}

struct Step {
  std::string name;
  StepOperation operation;
  std::vector<int> inputs;  // Indices into Plan::values.
  int output = -1;          // Several steps may each write a part of one tensor.
};

// Steps [first, end). Only the last one's output outlives the fusion group; `subtile` is in its pixels.
struct FusionGroup {
  int first = 0;
  int end = 0;
  Extent subtile;
};

// Fusion groups that together produce one whole value, the last step's output; `tile` is in its pixels.
struct Segment {
  std::vector<FusionGroup> groups;
  Extent tile;

  [[nodiscard]] int first() const { return groups.front().first; }
  [[nodiscard]] int end() const { return groups.back().end; }
};

struct Plan {
  Target target;
  std::vector<PlanValue> values;
  std::vector<Step> steps;
  std::vector<Segment> segments;
  std::vector<uint64_t> buffer_bytes;
  int binding_count = 0;
  int input_count = 0;  // The bindings from here on are outputs.
  // The size of the images that steps may repair, for the map of one bit a pixel that counts each once.
  Extent repair_extent;
  bool allows_half_sums = false;  // As in StepOptions.
  bool may_use_scratch = true;    // A host's, which loses its content between recordings.

  [[nodiscard]] uint64_t working_bytes() const;
};

}  // namespace mf
