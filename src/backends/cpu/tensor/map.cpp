// work::Map: each instruction in turn runs over a whole chunk, so interpreting the program costs little.
#include <numeric>

#include "backends/cpu/tensor/chunks.h"
#include "backends/cpu/tensor/elements.h"

namespace mf::cpu {
namespace {

class MapKernel final : public TensorKernel {
 public:
  MapKernel(const work::Map& map, const KernelSetup& setup)
      : TensorKernel(setup), instructions_(map.instructions), chunks_(step_) {
    for (size_t i = 0; i < step_.inputs.size(); ++i) slots_.push_back(scratch_.add<float>(kChunkElements));
    assign_slots();
    if (is_table_) table_ = held_.add<uint8_t>(kTableEntries);
  }

  void pack(std::byte* held, Team& /*team*/) const override {
    if (!is_table_) return;
    std::array<uint8_t, kTableEntries> bytes;
    std::iota(bytes.begin(), bytes.end(), 0);
    Chunk chunk;
    chunk.inputs[0] = {reinterpret_cast<std::byte*>(bytes.data()), step_.inputs[0].type, 1, kTableEntries};
    chunk.output = {reinterpret_cast<std::byte*>(table_.in(held)), step_.output.type, 1, kTableEntries};
    std::array<Rows, kMaxStepInputs> loaded;
    const Memory scratch(scratch_bytes());
    const FloatMode mode(Subnormals::kKeep);
    evaluate(chunk, loaded, scratch.data());
  }

  void run(const TensorRun& run) const override {
    const double passes = static_cast<double>(slots_.size() + 1);
    const double cycles = static_cast<double>(element_count(step_.shape)) * 2 * passes / primitives_.lanes;
    run.spread(chunks_.count(), cycles, Subnormals::kKeep, [&](const Batch& batch, std::byte* scratch) {
      Chunk chunk;
      std::array<Rows, kMaxStepInputs> loaded;
      for (int index = batch.first; index < batch.end; ++index) {
        chunks_.locate(index, run, chunk);
        if (is_table_) {
          primitives_.look_up(table_.in(run.held), chunk.inputs[0], chunk.output);
        } else {
          evaluate(chunk, loaded, scratch);
        }
      }
    });
  }

  [[nodiscard]] std::string name() const override {
    return is_table_ ? "table" : instructions_.empty() ? "copy" : "map";
  }

 private:
  static constexpr int kTableEntries = 256;

  // A result takes the slot of one that nothing reads any more, which keeps a long program in the cache.
  void assign_slots() {
    const int inputs = static_cast<int>(step_.inputs.size());
    std::vector<int> last_readers(inputs + instructions_.size(), -1);
    for (int i = 0; i < std::ssize(instructions_); ++i)
      for (int j = 0; j < arity(instructions_[i].operation.function); ++j)
        if (instructions_[i].operands[j] >= 0) last_readers[instructions_[i].operands[j]] = i;
    std::vector<Slot<float>> free;
    for (int i = 0; i < std::ssize(instructions_); ++i) {
      for (int earlier = inputs; earlier < inputs + i; ++earlier)
        if (last_readers[earlier] == i) free.push_back(slots_[earlier]);
      if (free.empty()) free.push_back(scratch_.add<float>(kChunkElements));
      slots_.push_back(free.back());
      free.pop_back();
    }
  }

  // `loaded` is what each input's slot holds: a broadcast input is often the same from chunk to chunk.
  void evaluate(const Chunk& chunk, std::array<Rows, kMaxStepInputs>& loaded, std::byte* scratch) const {
    const Rows& output = chunk.output;
    if (instructions_.empty() && is_plain_copy(chunk.inputs[0], output))
      return copy_rows(primitives_, chunk.inputs[0], output);

    std::array<const float*, kMaxStepInputs + work::Map::kMaxInstructions> registers;
    size_t next = 0;
    for (; next < step_.inputs.size(); ++next) {
      const Rows& input = chunk.inputs[next];
      float* slot = slots_[next].in(scratch);
      registers[next] = input.is_dense_floats() ? input.floats() : slot;
      Rows& held = loaded[next];
      if (input.is_dense_floats() ||
          (held.data == input.data && held.columns == input.columns && held.count >= input.count))
        continue;
      primitives_.load(input, slot, input.columns);
      held = input;
    }
    for (const work::Map::Instruction& instruction : instructions_) {
      std::array<const float*, 3> operands{};
      for (int i = 0; i < arity(instruction.operation.function); ++i)
        if (instruction.operands[i] != work::Map::kImmediate)
          operands[i] = registers[instruction.operands[i]];
      const bool ends_in_place = &instruction == &instructions_.back() && output.is_dense_floats();
      float* result = ends_in_place ? output.floats() : slots_[next].in(scratch);
      primitives_.apply(instruction.operation, operands[0], operands[1], operands[2], result, output.size());
      if (ends_in_place) return;
      registers[next++] = result;
    }
    primitives_.store(registers[next - 1], output.columns, output);
  }

  // Loads transpose fp32 faster than a copy does.
  static bool is_plain_copy(const Rows& input, const Rows& output) {
    return input.type == output.type && !is_wide_integer(input.type) &&
           (input.column_stride == 1 || input.type != ElementType::kFloat32);
  }

  const std::vector<work::Map::Instruction>& instructions_;
  Chunks chunks_;
  std::vector<Slot<float>> slots_;  // One for each register.
  // A program from one byte to another is run once for each of them, beforehand.
  bool is_table_ = !instructions_.empty() && step_.inputs.size() == 1 && size_of(step_.inputs[0].type) == 1 &&
                   size_of(step_.output.type) == 1;
  Slot<uint8_t> table_;
};

}  // namespace

KernelPointer make_kernel(const work::Map& map, const KernelSetup& setup) {
  return std::make_unique<MapKernel>(map, setup);
}

}  // namespace mf::cpu
