// What every kernel on tensors is told, and how. kernels/tensor/elements.slang is the other side of this.
#pragma once

#include <bit>
#include <cstring>
#include <span>

#include "backends/gpu/standard_shape.h"
#include "base/arithmetic.h"
#include "compiler/tensor_step.h"

namespace mf::gpu {

// The constant_id of each specialisation constant in kernels/tensor. Kernels use a number in their own ways.
namespace id {
enum Shared { kFormats = 1, kRank, kIsRagged, kBroadcasts, kInputCount, kKind = 7, kNumbersByRow = 36 };
enum Map { kInstructionCount = 6, kFirstInstruction = 20 };
enum Resample { kKnownTaps = 8 };
enum Reduce { kInnerRank = 8, kIsAlongRows, kBatch };
enum Normalize { kSharers = 8, kHasScale, kHasMoreBatches = 11 };
enum Epilogue { kResidual = 5, kActivation = 7 };
enum Conv {
  kHasTables = 5,
  kHasHalfWeights = 6,
  kHasWeightZeros = 6,
  kRescale = 7,
  kFirstGeometry = 12,
  kHasPadding = 20,
  kUpsamples,
  kWritesInOrder,
  kReadsInOrder,
  kHasRaggedDepth,
  kPieceBytes
};
enum Depthwise { kPixels = 8, kGroupColumns, kKnownWidth, kKnownHeight };
enum Product { kRows = 8, kQuads, kColumnThreads, kSlices, kSlabQuads = 11, kInputLoads = 26, kWeightLoads };
enum StagedProduct { kStagedColumnGroups = 11 };
enum MatrixProduct {
  kSpans = 8,
  kTiles,
  kColumnGroups,
  kStages = 26,
  kKnownTurns,
  kTapPieces = 28,
  kWeightPieceBytes = 28,
  kChunks,
  kOverruns,
  kHandedSums,
  kTurnsFitTaps
};
enum ByteConv {
  kSubgroupRows = 8,
  kPixelPitch = 10,
  kSlabBytes,
  kSegments = 26,
  kSegmentSteps,
  kStagedWidth,
  kInputRuns,
  kWeightRuns,
  kTableBytes,
  kStagedSlabs,
  kStagedUnits
};
enum Attention {
  kBiasCount = 5,
  kBiasMasks,
  kScalesLate,
  kQueryTiles,
  kKeySteps,
  kZeroesNan,
  kDepth = 12,
  kSlabs,
  kValueRun
};
enum RoiAlign { kTakesMaximum = 7, kHasHalfPixels };
enum Recurrence { kDepthSlices = 8, kCouplesGates, kFirstActivation };
}  // namespace id

// The bytes that a thread or a lane loads at once.
constexpr int kRunBytes = 16;
constexpr int kHalfRun = kRunBytes / 2;

// All that a device promises along an axis.
constexpr int64_t kMostGroups = 65535;

// Slot 0 is the output, and the inputs follow.
const Operand& operand_at(const TensorStep& step, int slot);
inline int slot_count(const TensorStep& step) { return 1 + static_cast<int>(step.inputs.size()); }

// The largest power of two, up to kRunBytes, that divides the operand's offset and its strides along all axes
// but `inner`; 1 unless its stride along that is 1. In elements.
int alignment_of(const Operand& operand, const Shape& shape, int inner);

// A slot's part of the constant kFormats. Aligned runs of four are contiguous and start at multiples of four.
int32_t format_bits(int slot, ElementType type, bool is_aligned);

class LaunchWriter {
 public:
  LaunchWriter(const TensorStep& step, const std::string& code);

  void use(const std::string& code) { result_.kernel.code = result_.label = code; }
  template <class... Parts>
  void describe(const Parts&... parts) {
    result_.label = text(result_.kernel.code, " ", parts...);
  }
  void set(int constant, auto value) { result_.kernel.constants.at(constant) = static_cast<int32_t>(value); }
  void set_aligned(int slot, bool is_aligned);
  // For kernels/tensor/staged_product.slang, with a workgroup's rows and columns.
  void set_matrices(const StandardShape& shape, int rows, int columns);
  void set_epilogue(const work::Epilogue& epilogue);
  // The slots whose addresses end the parameters.
  void take_addresses(int lanes, std::vector<int> slots);

  // The tables, which start the weights' slot.
  [[nodiscard]] std::vector<std::byte>& stored() { return result_.tables; }
  void set_weights(PackedWeights weights) { result_.weights = std::move(weights); }
  template <class Value>
  void store(const std::vector<Value>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    stored().insert(stored().end(), bytes.begin(), bytes.end());
  }

  template <class Parameters>
  StepKernel finish(const Parameters& parameters, int64_t workgroups, double flops = 0) {
    return finish(parameters, linear_groups(workgroups), flops);
  }
  template <class Parameters>
  StepKernel finish(const Parameters& parameters, std::array<uint32_t, 3> groups, double flops) {
    static_assert(sizeof(Parameters) <= sizeof(WholeLaunch::parameters));
    result_.whole = {.groups = groups, .flops = flops};
    std::memcpy(result_.whole->parameters.data(), &parameters, sizeof(parameters));
    return std::move(result_);
  }

 private:
  static std::array<uint32_t, 3> linear_groups(int64_t count);

  StepKernel result_;
};

// For what the planner has promised to fit.
constexpr int32_t narrow(std::integral auto value) { return static_cast<int32_t>(value); }
inline int32_t bits_of(float value) { return std::bit_cast<int32_t>(value); }

// The power of two at or above `value`, kept within the limits.
int power_of_two(int64_t value, int least, int most);

// Threads that give a large GPU some work for every core: an H100 has 16,896.
constexpr int64_t kEnoughThreads = 32768;

}  // namespace mf::gpu
