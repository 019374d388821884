// Steps in which a thread makes four neighbouring elements on its own.
#include <algorithm>

#include "backends/gpu/tensor/tensor_kernels.h"
#include "backends/gpu/tensor/walk.h"
#include "compiler/fill.h"
#include "compiler/plan.h"

namespace mf::gpu {
namespace {

Walk start_walk(const TensorStep& step, LaunchWriter& launch) {
  const Walk walk(step, step.shape.size(), kQuad);
  walk.store(launch);
  launch.set(id::kInputCount, step.inputs.size());
  return walk;
}

void align_every_slot(const TensorStep& step, const Walk& walk, LaunchWriter& launch) {
  for (int slot = 0; slot < slot_count(step); ++slot) launch.set_aligned(slot, walk.has_aligned_runs(slot));
}

StepKernel finish(LaunchWriter& launch, const Walk& walk, const std::array<int32_t, 8>& own = {}) {
  walk.describe_runs(launch);
  return launch.finish(WalkParameters(walk, own), ceil_div<int64_t>(walk.count(), WalkParameters::kThreads));
}

// As kernels/tensor/map.slang numbers its registers.
int32_t encode(const work::Map::Instruction& instruction, int input_count) {
  constexpr int kImmediate = kMaxStepInputs + work::Map::kMaxInstructions;
  auto word = static_cast<int32_t>(instruction.operation.function);
  for (int i = 0; i < arity(instruction.operation.function); ++i) {
    int operand = instruction.operands.at(i);
    if (operand >= input_count) operand += kMaxStepInputs - input_count;
    word |= (operand == work::Map::kImmediate ? kImmediate : operand) << (8 * (i + 1));
  }
  return word;
}

struct TableEntry {
  int32_t offset = 0;
  float weight = 1;
};

void append_table(std::vector<TableEntry>& entries, const op::Resample::Axis& table, int32_t stride) {
  constexpr int32_t kFillOffset = std::numeric_limits<int32_t>::min();
  for (size_t i = 0; i < table.indices.size(); ++i) {
    entries.push_back({table.indices[i] == op::Resample::kFill ? kFillOffset : table.indices[i] * stride,
                       table.weights.empty() ? 1 : table.weights[i]});
  }
}

std::array<int32_t, 2> bits_of_fill(double fill, ElementType type) {
  const Tensor element = fill_element(fill, type);
  std::array<int32_t, 2> words{};
  std::memcpy(words.data(), element.bytes.data(), element.bytes.size());
  return words;
}

}  // namespace

StepKernel kernel_for(const TensorStep& step, const work::Map& map, const DeviceCaps& /*caps*/) {
  const ElementType from = step.inputs[0].type;
  const bool copies = map.instructions.empty() &&
                      (from == step.output.type || (is_float(from) && is_float(step.output.type)));
  LaunchWriter launch(step, copies ? "copy" : "map");
  const Walk walk = start_walk(step, launch);
  align_every_slot(step, walk, launch);
  launch.set(id::kInstructionCount, map.instructions.size());
  std::vector<int32_t> parameters;
  int constant = id::kFirstInstruction;
  for (const work::Map::Instruction& instruction : map.instructions) {
    launch.set(constant++, encode(instruction, narrow(step.inputs.size())));
    parameters.insert(parameters.end(), {bits_of(instruction.operation.a), bits_of(instruction.operation.b)});
  }
  launch.store(parameters);
  std::array<int32_t, 8> own{};
  std::copy_n(parameters.begin(), std::min(parameters.size(), own.size()), own.begin());
  return finish(launch, walk, own);
}

StepKernel kernel_for(const TensorStep& step, const work::IntegerMap& map, const DeviceCaps& /*caps*/) {
  LaunchWriter launch(step, "integer_map");
  const Walk walk = start_walk(step, launch);
  align_every_slot(step, walk, launch);
  launch.set(id::kKind, map.function);
  return finish(launch, walk);
}

StepKernel kernel_for(const TensorStep& step, const work::Gather& gather, const DeviceCaps& /*caps*/) {
  LaunchWriter launch(step, "copy");
  launch.describe("by index");
  const Walk walk = start_walk(step, launch);
  launch.set_aligned(0, walk.has_aligned_runs(0));
  launch.set_aligned(
      1, walk.has_aligned_runs(1) && walk.innermost().slots[2] == 0 && gather.stride % kQuad == 0);
  launch.set_aligned(2, walk.has_aligned_runs(2));
  return finish(launch, walk, {narrow(gather.extent), narrow(gather.stride)});
}

StepKernel kernel_for(const TensorStep& step, const work::Resample& resample, const DeviceCaps& /*caps*/) {
  // Covers bicubic filters and the usual pools, and keeps the code short.
  constexpr int kMostKnownTaps = 4;
  const op::Resample& operation = resample.operation;
  LaunchWriter launch(step, "resample");
  Walk walk(step, step.shape.size(), kQuad);
  bool moves_by_quads = true;
  // A lone table takes the second of the two slots. The first then stays on this one entry.
  std::vector<TableEntry> entries(1);
  std::array<int32_t, 2> taps{1, 1};
  const int first_entry = narrow(walk.records.size() * sizeof(Walk::Record) / sizeof(TableEntry));
  walk.records[0].slots[2] = walk.records[0].slots[3] = first_entry;
  int slot = 4 - narrow(operation.axes.size());
  for (const op::Resample::Axis& table : operation.axes) {
    const int32_t stride = std::exchange(walk.axis(table.axis).slots[1], 0);
    moves_by_quads &= stride % kQuad == 0;
    walk.records[0].slots.at(slot) = first_entry + narrow(entries.size());
    walk.axis(table.axis).slots.at(slot) = taps.at(slot - 2) = table.taps;
    append_table(entries, table, stride);
    ++slot;
  }
  walk.store(launch);
  launch.store(entries);
  launch.set_aligned(0, walk.has_aligned_runs(0));
  launch.set_aligned(1, walk.has_aligned_runs(1) && moves_by_quads);
  launch.set(id::kKind, operation.combine);
  launch.set(id::kKnownTaps, taps[1] <= kMostKnownTaps ? taps[1] : 0);
  const auto [low, high] = bits_of_fill(operation.fill, step.output.type);
  return finish(launch, walk, {taps[0], taps[1], low, high});
}

}  // namespace mf::gpu
