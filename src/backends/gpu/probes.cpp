#include "backends/gpu/probes.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <numeric>
#include <utility>

#include "backends/gpu/conv_weights.h"
#include "backends/gpu/parameters.h"
#include "backends/gpu/tensor/launches.h"
#include "base/error.h"
#include "base/steady_clock.h"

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

std::vector<float> report_lanes(Hal& hal, const std::string& code) {
  const int lanes = hal.traits().matrix_lanes;
  std::vector<float> counting(kProbeCounting);
  std::iota(counting.begin(), counting.end(), 0.0F);
  std::vector<std::byte> halves;
  append_values(halves, counting, ElementType::kFloat16);
  std::vector<float> report(probe_report_size(lanes));
  const size_t bytes = std::span(report).size_bytes();
  Probe probe(hal, {.code = code, .subgroup_size = lanes}, bytes,
              {halves, std::as_bytes(std::span(counting))});
  std::memcpy(report.data(), probe.run(), bytes);
  return report;
}

bool passes(Hal& hal, const Kernel& kernel, const MatrixProbe& product) {
  const size_t bytes = std::span(product.sums).size_bytes();
  Probe probe(hal, kernel, bytes, {std::as_bytes(std::span(product.factors))});
  return std::memcmp(probe.run(), product.sums.data(), bytes) == 0;
}

void check_shape(Hal& hal, const StandardShape& shape) {
  Kernel kernel{.code = "standard_probe" + shape.suffix()};
  shape.specialize(kernel);
  if (!passes(hal, kernel, make_probe(shape))) fail(Fault::kDevice, "a cooperative matrix product was wrong");
}

std::optional<StandardShape> probe_standard(Hal& hal, StandardShape::Kind kind) {
  const std::vector<StandardShape>& listed = hal.traits().standard_shapes;
  const auto best = std::ranges::find(listed, kind, &StandardShape::kind);
  if (best == listed.end()) return std::nullopt;
  check_shape(hal, *best);
  return *best;
}

// Of the matrices that blocked convolutions use.
std::optional<StandardShape> blocked_shape(const DeviceCaps& caps) {
  if (!caps.matrices) return caps.standard_halves;
  const auto [block, columns] = caps.matrices->shape;
  return StandardShape{block, columns, block, caps.matrices->lanes};
}

bool can_sum_in_halves(Hal& hal, const DeviceCaps& caps) {
  StandardShape shape = blocked_shape(caps).value_or(StandardShape{});
  shape.kind = StandardShape::Kind::kHalfSums;
  if (std::ranges::count(hal.traits().standard_shapes, shape) == 0) return false;
  check_shape(hal, shape);
  if (!caps.matrices) return true;
  const std::string name = caps.matrices->shape.name();
  return shape.columns == 8 && hold_alike(shape.lanes, report_lanes(hal, "matrix_probe_" + name),
                                          report_lanes(hal, "matrix_probe_half_sums_" + name));
}

bool forms_grid(Hal& hal, const LaneGrid& grid) {
  const MatrixProbe product = make_probe(grid);
  Kernel kernel{.code = text("grid_probe_", grid.has_bytes ? "int8_" : "", grid.lanes),
                .subgroup_size = grid.lanes};
  kernel.constants[id::kNumbersByRow] = grid.numbers_by_row ? 1 : 0;
  kernel.constants[id::kStagedUnits] = static_cast<int32_t>(product.factors.size());
  return passes(hal, kernel, product);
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
  const bool wants_half_sums = std::exchange(caps.prefers_half_sums, false);
  try {
    for (const MatrixShape shape : hal.traits().matrix_shapes) {
      if (caps.matrices) break;
      caps.matrices =
          read_probe(shape, hal.traits().matrix_lanes, report_lanes(hal, "matrix_probe_" + shape.name()));
    }
    if (caps.matrices) probe_lane_grids(hal, caps);
    if (!caps.half_grid) caps.standard_halves = probe_standard(hal, StandardShape::Kind::kHalves);
    if (!caps.byte_grid) caps.standard_bytes = probe_standard(hal, StandardShape::Kind::kBytes);
    caps.prefers_half_sums = wants_half_sums && can_sum_in_halves(hal, caps);
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    warn(text(hal.traits().info.name, " runs ", caps.has_matrices() ? "some graphs " : "",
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
  const std::optional<StandardShape> shape = blocked_shape(caps);
  if (precision == ElementType::kFloat16 && shape) {
    kernel = {.code = "matrix_peak"};
    shape->specialize(kernel);
    products_a_thread = shape->lane_sums() * shape->depth;
  }
  Probe probe(hal, kernel, kThreads * sizeof(float));
  Parameters parameters{.region = {.x0 = 1}, .requested_scale = 0.37F};
  double best = 0;
  for (double total = 0; total < kTotalSeconds;) {
    const auto start = SteadyClock::now();
    probe.run(parameters, kGroups);
    const double seconds = std::chrono::duration<double>(SteadyClock::now() - start).count();
    best = std::max(best,
                    2.0 * kGroups * kThreads * kChains * products_a_thread * parameters.region.x0 / seconds);
    if (seconds < kLongRunSeconds) parameters.region.x0 *= 2;
    total += seconds;
  }
  return best;
}

}  // namespace mf::gpu
