#include "vulkan/trials.h"

#include <cstring>
#include <numeric>

#include "base/error.h"
#include "gpu/conv_weights.h"
#include "gpu/peak.h"
#include "gpu/tensor/launches.h"
#include "vulkan/dispatchers.h"

namespace mf::vulkan {
namespace {

void run_once(Commands& commands, const Dispatchers& dispatchers, const gpu::Parameters& parameters,
              uint32_t groups) {
  commands.begin();
  dispatchers.record(commands.handle(), 0, parameters, {groups, 1, 1});
  commands.submit();
  commands.wait();
}

std::vector<float> run_probe(const Services& services, gpu::MatrixShape shape, int lanes) {
  std::vector<float> counting(gpu::kProbeCounting);
  std::iota(counting.begin(), counting.end(), 0.0F);
  std::vector<std::byte> numbers;
  gpu::append_values(numbers, counting, ElementType::kFloat16);
  const uint64_t half_bytes = numbers.size();
  gpu::append_values(numbers, counting, ElementType::kFloat32);
  const Memory inputs(services.context, numbers.size(), Memory::Location::kDevice);
  services.transfers->upload(inputs, 0, numbers);

  std::vector<float> report(gpu::probe_report_size(lanes));
  const Memory output(services.context, report.size() * sizeof(float), Memory::Location::kDevice);
  const gpu::Kernel kernel{.code = "matrix_probe_" + shape.name(), .subgroup_size = lanes};
  Dispatchers dispatchers(services.context, services.pipelines, {&kernel, 1});
  dispatchers.bind(0, {output.whole(),
                       {inputs.handle(), 0, half_bytes},
                       {inputs.handle(), half_bytes, numbers.size() - half_bytes}});
  Commands commands(services.context);
  run_once(commands, dispatchers, {}, 1);
  services.transfers->download(output, 0, std::as_writable_bytes(std::span(report)));
  return report;
}

bool forms_grid(const Services& services, const gpu::LaneGrid& grid) {
  const gpu::GridProbe probe = gpu::make_probe(grid);
  const Memory factors(services.context, std::span(probe.factors).size_bytes(), Memory::Location::kDevice);
  services.transfers->upload(factors, 0, std::as_bytes(std::span(probe.factors)));
  std::vector<int32_t> sums(probe.sums.size());
  const Memory output(services.context, std::span(sums).size_bytes(), Memory::Location::kDevice);
  gpu::Kernel kernel{.code = text("grid_probe_", grid.has_bytes ? "int8_" : "", grid.lanes),
                     .subgroup_size = grid.lanes};
  kernel.constants[gpu::id::kNumbersByRow] = grid.numbers_by_row ? 1 : 0;
  kernel.constants[gpu::id::kStagedUnits] = static_cast<int32_t>(probe.factors.size());
  Dispatchers dispatchers(services.context, services.pipelines, {&kernel, 1});
  dispatchers.bind(0, {output.whole(), factors.whole()});
  Commands commands(services.context);
  run_once(commands, dispatchers, {}, 1);
  services.transfers->download(output, 0, std::as_writable_bytes(std::span(sums)));
  return sums == probe.sums;
}

}  // namespace

std::optional<gpu::MatrixLayout> probe_matrices(const Services& services, const Warn& warn) {
  const Adapter& adapter = services.context->adapter();
  try {
    for (const gpu::MatrixShape shape : adapter.matrix_shapes) {
      const int lanes = adapter.matrix_subgroup_size;
      if (auto layout = gpu::read_probe(shape, lanes, run_probe(services, shape, lanes))) return layout;
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::kDevice) throw;
    warn(text(adapter.info.name, " runs without its matrix units, because ", error.what()));
  }
  return std::nullopt;
}

void probe_lane_grids(const Services& services, gpu::Abilities& abilities, const Warn& warn) try {
  for (gpu::LaneGrid grid : services.context->adapter().lane_grids) {
    std::optional<gpu::LaneGrid>& found = grid.has_bytes ? abilities.byte_grid : abilities.half_grid;
    for (const bool numbers_by_row : {true, false}) {
      grid.numbers_by_row = numbers_by_row;
      if (!found && forms_grid(services, grid)) found = grid;
    }
  }
} catch (const Error& error) {
  if (error.fault() != Fault::kDevice) throw;
  warn(text(services.context->adapter().info.name, " runs some graphs without its matrix units, because ",
            error.what()));
}

double measure_peak(const Services& services, const gpu::Abilities& abilities, ElementType precision) {
  const gpu::PeakTrial trial(abilities, precision);
  const Memory output(services.context, gpu::PeakTrial::kOutputBytes, Memory::Location::kDevice);
  Dispatchers dispatchers(services.context, services.pipelines, {&trial.kernel(), 1});
  dispatchers.bind(0, {output.whole()});
  Commands commands(services.context);
  return trial.measure([&](const gpu::Parameters& parameters, uint32_t groups) {
    run_once(commands, dispatchers, parameters, groups);
  });
}

}  // namespace mf::vulkan
