#include <algorithm>
#include <cmath>
#include <cstring>

#include "backends/cpu/launch_context.h"
#include "base/half.h"
#include "effects/denoise/cpu_kernels.h"

namespace mf {
namespace {

cpu::TemporalJob temporal_job(const cpu::LaunchContext& launch, const op::TemporalStage& stage) {
  cpu::TemporalJob job{stage, launch.input(1).binding().constants.as<temporal::Frame>()};
  for (size_t i = 0; i < launch.input_count(); ++i) {
    const cpu::OperandView input = launch.input(i);
    if (input.value().kind == ValueKind::kImage) {
      job.images.at(i) = input.pixels();
    } else {
      job.tensors.at(i) = input.bytes();
    }
  }
  if (launch.output().value().kind == ValueKind::kImage) {
    job.output_image = launch.output().pixels();
  } else {
    job.output = launch.output().bytes();
  }
  return job;
}

void for_each_pixel(const cpu::LaunchContext& launch, cpu::TemporalKernel kernel,
                    const cpu::TemporalJob& job) {
  launch.for_each_tile(kernel, job, job.frame.size, cpu::kTemporalTile, 0);
}

void for_each_cell(const cpu::LaunchContext& launch, cpu::TemporalKernel kernel,
                   const cpu::TemporalJob& job) {
  launch.for_each_tile(kernel, job, temporal::cells_of(job.frame.size),
                       temporal::cells_of(cpu::kTemporalTile), 0);
}

}  // namespace

std::optional<float> cpu::flat_alpha(const Pixels& alpha, int x, int y) {
  const float own = read_element(alpha.at(x, y), alpha.type);
  if (own != 0 && own != 1) return std::nullopt;
  const Rect around = intersection({x - 1, y - 1, x + 2, y + 2}, alpha.extent.rect());
  for (int row = around.y0; row < around.y1; ++row) {
    for (int column = around.x0; column < around.x1; ++column)
      if (read_element(alpha.at(column, row), alpha.type) != own) return std::nullopt;
  }
  return own;
}

void cpu::copy_grey(const Pixels& source, const Pixels& destination, int x, int y, int count) {
  for (int column = x; column < x + count; ++column) {
    const std::byte* from = source.at(column, y);
    std::byte* to = destination.at(column, y);
    if (destination.type == ElementType::kFloat32) {
      const float value = read_element(from, source.type);
      std::memcpy(to, &value, sizeof(value));
    } else if (source.type == ElementType::kFloat16) {
      std::memcpy(to, from, sizeof(uint16_t));
    } else {
      const float value = read_element(from, source.type);
      const uint16_t half =
          float_to_half(std::isfinite(value) ? std::clamp(value, -kHalfMax, kHalfMax) : value);
      std::memcpy(to, &half, sizeof(half));
    }
  }
}

void op::Encode::run(cpu::LaunchContext& launch) const {
  cpu::EncodeJob job{.encode = this,
                     .scale = cpu::scale_in(launch.input(0).floats()),
                     .desaturation = cpu::desaturation_in(launch.input(0).floats()),
                     .repairs = &launch.repairs(),
                     .output = launch.output().blocked(),
                     .region = launch.region()};
  for (size_t i = 0; i < sources.size(); ++i) {
    const cpu::Pixels image = launch.input(i + 1).pixels();
    job.images[i] = sources[i].reads_alpha ? image.channel(image.channels - 1) : image;
  }
  launch.for_each_row(launch.kernels<cpu::DenoiseKernels>().encode, job, job.region.width());
}

void op::Decode::run(cpu::LaunchContext& launch) const {
  cpu::DecodeJob job{.decode = this,
                     .scale = cpu::scale_in(launch.input(1).floats()),
                     .desaturation = cpu::desaturation_in(launch.input(1).floats()),
                     .input = launch.input(0).blocked(),
                     .output = launch.output().pixels(),
                     .region = launch.region()};
  if (launch.input_count() > 2) {
    const cpu::Pixels image = launch.input(2).pixels();
    if (alpha_channel < image.channels) job.alpha = image.channel(alpha_channel);
  }
  launch.for_each_row(launch.kernels<cpu::DenoiseKernels>().decode, job, job.region.width());
}

void op::KeepFrame::run(cpu::LaunchContext& launch) const {
  for_each_pixel(launch, launch.kernels<cpu::KeepKernels>().frame, temporal_job(launch, *this));
}

void op::KeepSamples::run(cpu::LaunchContext& launch) const {
  cpu::TemporalJob job = temporal_job(launch, *this);
  job.normal_encoding = normal_encoding;
  for_each_pixel(launch, launch.kernels<cpu::KeepKernels>().samples, job);
}

void op::Compare::run(cpu::LaunchContext& launch) const {
  for_each_cell(launch, launch.kernels<cpu::LinkKernels>().compare, temporal_job(launch, *this));
}

void op::Judge::run(cpu::LaunchContext& launch) const {
  for_each_cell(launch, launch.kernels<cpu::LinkKernels>().judge, temporal_job(launch, *this));
}

void op::Accumulate::run(cpu::LaunchContext& launch) const {
  for_each_pixel(launch, launch.kernels<cpu::LinkKernels>().accumulate, temporal_job(launch, *this));
}

void op::KeepResult::run(cpu::LaunchContext& launch) const {
  for_each_pixel(launch, launch.kernels<cpu::KeepKernels>().result, temporal_job(launch, *this));
}

void op::Blend::run(cpu::LaunchContext& launch) const {
  for_each_pixel(launch, launch.kernels<cpu::LinkKernels>().blend, temporal_job(launch, *this));
}

}  // namespace mf
