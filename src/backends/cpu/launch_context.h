// One launch on the CPU: where its operands are, and the threads that may work on it.
#pragma once

#include "backends/cpu/host_buffer.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/pixels.h"
#include "backends/cpu/team.h"

namespace mf::cpu {

// What all launches of one run share.
struct RunContext {
  const Plan& plan;
  std::span<const Binding> bindings;
  std::span<const Memory> blocks;  // The workers' scratch, then the plan's buffers.
  Team& team;
  RepairMap& repairs;
  Simd simd;

  [[nodiscard]] std::byte* address(const PlanValue& value) const;
};

// A value as one launch sees it. Each function is for the kinds of value that have that form.
class OperandView {
 public:
  OperandView(const RunContext& run, int value, const View& view)
      : run_(run), value_(run.plan.values[value]), view_(view) {}

  [[nodiscard]] const PlanValue& value() const { return value_; }
  [[nodiscard]] const Binding& binding() const { return run_.bindings[value_.binding]; }
  [[nodiscard]] std::byte* bytes() const { return run_.address(value_); }
  [[nodiscard]] std::byte* first_of(const Operand& operand) const {
    return bytes() + operand.offset * size_of(operand.type);
  }
  [[nodiscard]] float* floats() const { return reinterpret_cast<float*>(bytes()); }
  [[nodiscard]] BlockedView blocked() const { return {floats(), view_}; }
  [[nodiscard]] Pixels pixels() const;

 private:
  const RunContext& run_;
  const PlanValue& value_;
  const View& view_;
};

class LaunchContext {
 public:
  LaunchContext(const RunContext& run, const Launch& launch)
      : run_(run), launch_(launch), step_(run.plan.steps[launch.step]) {}

  [[nodiscard]] int step() const { return launch_.step; }
  [[nodiscard]] const Rect& region() const { return launch_.region; }
  [[nodiscard]] size_t input_count() const { return step_.inputs.size(); }
  [[nodiscard]] OperandView input(size_t index) const {
    return {run_, step_.inputs[index], launch_.inputs[index]};
  }
  [[nodiscard]] OperandView output() const { return {run_, step_.output, launch_.output}; }
  [[nodiscard]] RepairMap& repairs() const { return run_.repairs; }
  [[nodiscard]] const Memory& scratch() const { return run_.blocks[0]; }

  // `Table` has a static member for each SIMD target, which its sources define as MF_SIMD_TABLE.
  template <class Table>
  [[nodiscard]] const Table& kernels() const {
#ifdef __x86_64__
    if (run_.simd != Simd::kBaseline) return run_.simd == Simd::kAvx512 ? Table::kAvx512 : Table::kAvx2;
#endif
    return Table::kBaseline;
  }

  // Calls body(y) for each row of the region, each of which reads or writes about `row_pixels`.
  template <class Body>
  void for_each_row(int row_pixels, const Body& body) const {
    // Some 10 us of work: far more than claiming a batch costs, and far less than a launch.
    constexpr int kBatchPixels = 2048;
    const auto rows = [&](const Batch& batch) {
      for (int row = batch.first; row < batch.end; ++row) body(region().y0 + row);
    };
    run_.team.for_each_batch(region().height(), ceil_div(kBatchPixels, std::max(row_pixels, 1)),
                             Subnormals::kKeep, rows);
  }
  template <class Job>
  void for_each_row(void (*kernel)(const Job&, int), const Job& job, int row_pixels) const {
    for_each_row(row_pixels, [&](int y) { kernel(job, y); });
  }

  // Calls kernel(job, tile, scratch) for the tiles of `whole`, each with `scratch_bytes` of its thread's own.
  template <class Job>
  void for_each_tile(void (*kernel)(const Job&, const Rect&, std::byte*), const Job& job, Extent whole,
                     Extent tile, size_t scratch_bytes) const {
    const int columns = ceil_div(whole.width, tile.width);
    run_.team.for_each_batch(
        columns * ceil_div(whole.height, tile.height), 1, Subnormals::kFlush, [&](const Batch& batch) {
          const int x = batch.first % columns * tile.width;
          const int y = batch.first / columns * tile.height;
          kernel(job, intersection({x, y, x + tile.width, y + tile.height}, whole.rect()),
                 scratch().data() + batch.worker * scratch_bytes);
        });
  }

 private:
  const RunContext& run_;
  const Launch& launch_;
  const Step& step_;
};

}  // namespace mf::cpu
