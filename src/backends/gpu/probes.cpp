#include "backends/gpu/probes.h"

#include <chrono>
#include <cstring>
#include <numeric>

#include "backends/gpu/conv_weights.h"
#include "backends/gpu/parameters.h"
#include "backends/gpu/tensor/launches.h"
#include "base/error.h"

namespace mf::gpu {
namespace {

// One kernel with buffers of its own.
class Probe {
 public:
  Probe(Hal& hal, const Kernel& kernel, uint64_t output_bytes,
        std::initializer_list<std::span<const std::byte>> inputs = {})
      : resources_(hal.tracker(), true),
        pipeline_(*hal.compile({&kernel, 1})[0]),
        sets_(hal.create_bind_sets(resources_, {})) {
    uint64_t largest = output_bytes;
    for (const std::span<const std::byte> input : inputs) largest = std::max<uint64_t>(largest, input.size());
    commands_ = hal.create_command_buffer(resources_, largest, 0);
    Descriptors descriptors;
    const auto add = [&](uint64_t bytes) {
      buffers_.push_back(hal.allocate(resources_, bytes, Location::kDevice));
      return descriptors.at(buffers_.size() - 1).buffer = buffers_.back()->view().part(0, bytes);
    };
    output_ = add(output_bytes);
    for (const std::span<const std::byte> input : inputs) {
      std::ranges::copy(input, commands_->staging());
      commands_->submit_upload(add(input.size()));
      commands_->wait();
    }
    hal.checked("bind a probe", [&] { sets_->write(0, pipeline_, descriptors); });
  }

  // Returns the output.
  const std::byte* run(const Parameters& parameters = {}, uint32_t groups = 1) {
    commands_->submit("run a probe", [&](Encoder& encoder) {
      encoder.use(*sets_, 0);
      encoder.dispatch(pipeline_, 0, std::bit_cast<ParameterWords>(parameters), {.count = {groups, 1, 1}});
      encoder.barrier();
      encoder.copy(output_, commands_->readback().view());
    });
    commands_->wait();
    return commands_->readback().bytes();
  }

 private:
  ResourceGroup resources_;
  const Pipeline& pipeline_;
  std::unique_ptr<BindSets> sets_;
  std::vector<std::unique_ptr<Memory>> buffers_;
  BufferView output_;
  std::unique_ptr<CommandBuffer> commands_;
};

std::optional<MatrixLayout> probe_layout(Hal& hal, MatrixShape shape) {
  const int lanes = hal.traits().matrix_lanes;
  std::vector<float> counting(kProbeCounting);
  std::iota(counting.begin(), counting.end(), 0.0F);
  std::vector<std::byte> halves;
  append_values(halves, counting, ElementType::kFloat16);
  std::vector<float> report(probe_report_size(lanes));
  const size_t bytes = std::span(report).size_bytes();
  Probe probe(hal, {.code = "matrix_probe_" + shape.name(), .subgroup_size = lanes}, bytes,
              {halves, std::as_bytes(std::span(counting))});
  std::memcpy(report.data(), probe.run(), bytes);
  return read_probe(shape, lanes, report);
}

bool forms_grid(Hal& hal, const LaneGrid& grid) {
  const GridProbe product = make_probe(grid);
  Kernel kernel{.code = text("grid_probe_", grid.has_bytes ? "int8_" : "", grid.lanes),
                .subgroup_size = grid.lanes};
  kernel.constants[id::kNumbersByRow] = grid.numbers_by_row ? 1 : 0;
  kernel.constants[id::kStagedUnits] = static_cast<int32_t>(product.factors.size());
  const size_t bytes = std::span(product.sums).size_bytes();
  Probe probe(hal, kernel, bytes, {std::as_bytes(std::span(product.factors))});
  return std::memcmp(probe.run(), product.sums.data(), bytes) == 0;
}

void probe_lane_grids(Hal& hal, DeviceCaps& caps) {
  for (LaneGrid grid : hal.traits().lane_grids) {
    std::optional<LaneGrid>& found = grid.has_bytes ? caps.byte_grid : caps.half_grid;
    for (const bool numbers_by_row : {true, false}) {
      grid.numbers_by_row = numbers_by_row;
      if (!found && forms_grid(hal, grid)) found = grid;
    }
  }
}

}  // namespace

DeviceCaps probe_matrices(Hal& hal, const Warn& warn) {
  DeviceCaps caps = hal.traits().caps;
  try {
    for (const MatrixShape shape : hal.traits().matrix_shapes) {
      if (!caps.matrices) caps.matrices = probe_layout(hal, shape);
    }
    if (caps.matrices) probe_lane_grids(hal, caps);
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    warn(text(hal.traits().info.name, " runs ", caps.matrices ? "some graphs " : "",
              "without its matrix units, because ", error.what()));
  }
  return caps;
}

double measure_peak(Hal& hal, const DeviceCaps& caps, ElementType precision) {
  // As in the kernels.
  constexpr int kThreads = 128;
  constexpr int kChains = 16;
  // Enough groups to fill the largest GPU many times. Runs grow until submitting one costs under 1% of it,
  // and go on until the clock has risen.
  constexpr uint32_t kGroups = 16384;
  constexpr double kLongRunSeconds = 0.02;
  constexpr double kTotalSeconds = 1;
  Kernel kernel{.code = "peak"};
  int products_a_thread = 4;
  if (caps.uses_matrices(precision)) {
    const MatrixShape shape = caps.matrices->shape;
    kernel = {.code = "matrix_peak_" + shape.name(), .subgroup_size = caps.matrices->lanes};
    products_a_thread = shape.block * shape.block * shape.columns / kernel.subgroup_size;
  }
  Probe probe(hal, kernel, kThreads * sizeof(float));
  Parameters parameters{.region = {.x0 = 1}, .requested_scale = 0.37F};
  double best = 0;
  for (double total = 0; total < kTotalSeconds;) {
    const auto start = std::chrono::steady_clock::now();
    probe.run(parameters, kGroups);
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    best = std::max(best,
                    2.0 * kGroups * kThreads * kChains * products_a_thread * parameters.region.x0 / seconds);
    if (seconds < kLongRunSeconds) parameters.region.x0 *= 2;
    total += seconds;
  }
  return best;
}

}  // namespace mf::gpu
