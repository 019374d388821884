#include "bench/workload.h"

#include <algorithm>
#include <limits>

#include "bench/scene.h"
#include "support/interrupt.h"

namespace midframe::tool {

Workload::Workload(const Device& device, int width, int height, bool has_motion)
    : row_floats_(static_cast<size_t>(width) * 3), height_(height) {
  const size_t floats = row_floats_ * height;
  for (mf_image& view : std::span(images_).first(has_motion ? kDepth : kMotion)) {
    view = device.info().kind == MF_DEVICE_CPU
               ? image(host_memory_.emplace_back(floats).data(), width, height, 3)
               : image(buffers_.emplace_back(device, floats * sizeof(float)), width, height, 3);
  }
  images_[kDepth] = images_[kMotion];
  images_[kDepth].channels = 1;
  images_[kDepth].offset = 2 * sizeof(float);
  images_[kDepth].pixel_stride = sizeof(kSteadyPasses);
  const std::vector passes(has_motion ? kBandRows * width : 0, kSteadyPasses);
  std::array<std::vector<float>, kOutput> bands;
  for (int y = 0; y < height; y += kBandRows) {
    stop_if_interrupted();
    const int rows = std::min(kBandRows, height - y);
    for (std::vector<float>& band : bands) band.resize(rows * row_floats_);
    fill_scene_rows(width, height, y, rows, bands[kColor].data(), bands[kAlbedo].data(),
                    bands[kNormal].data());
    for (const Index index : {kColor, kAlbedo, kNormal}) write_rows(index, y, bands[index]);
    if (has_motion) write_rows(kMotion, y, {passes.front().data(), rows * row_floats_});
  }
}

mf_denoise_job Workload::job() const {
  const bool has_motion = images_[kMotion].width != 0;
  return {.input = &images_[kColor],
          .albedo = &images_[kAlbedo],
          .normal = &images_[kNormal],
          .output = &images_[kOutput],
          .depth = has_motion ? &images_[kDepth] : nullptr,
          .motion = has_motion ? &images_[kMotion] : nullptr,
          .frame = has_motion ? &kSteadyFrame : nullptr};
}

void Workload::poison_output() {
  const std::vector<float> poison(kBandRows * row_floats_, std::numeric_limits<float>::quiet_NaN());
  for (int y = 0; y < height_; y += kBandRows) {
    write_rows(kOutput, y, std::span(poison).first(std::min(kBandRows, height_ - y) * row_floats_));
  }
}

void Workload::read_output_rows(int first_row, std::span<float> rows) const {
  const size_t start = first_row * row_floats_;
  if (buffers_.empty()) {
    std::copy_n(&host_memory_[kOutput][start], rows.size(), rows.begin());
  } else {
    buffers_[kOutput].read(start * sizeof(float), std::as_writable_bytes(rows));
  }
}

void Workload::write_rows(Index index, int first_row, std::span<const float> rows) {
  const size_t start = first_row * row_floats_;
  if (buffers_.empty()) {
    std::ranges::copy(rows, &host_memory_[index][start]);
  } else {
    buffers_[index].write(start * sizeof(float), std::as_bytes(rows));
  }
}

}  // namespace midframe::tool
