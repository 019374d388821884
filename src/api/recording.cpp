#include "api/recording.h"

namespace mf::api {
namespace {

bool holds_scale(mf_denoiser& handle, float scale, const mf_scale_use& given) {
  return handle.held_scale.is_held(scale, read_enum(given, MF_SCALE_HELD, "scale_use"));
}

}  // namespace

void check_host(const mf_device& device, mf_device::Host host) {
  if (device.host == mf_device::Host::kNone || device.own_frames) fail(Fault::kUnsupported, kNotAdopted);
  if (device.host != host) {
    fail(Fault::kInvalidArgument, "the device was adopted through ",
         device.host == mf_device::Host::kVulkan ? "Vulkan" : "WebGPU", ", and records only through that");
  }
}

bool record_denoise(mf_denoiser& handle, gpu::Encoder& commands, FrameDenoiseJob job,
                    const mf_scale_use& use) {
  const Clearer claimed = claim(handle.is_claimed, "denoiser");
  job.is_scale_held = holds_scale(handle, job.input_scale, use);
  return in_frames(handle).record(commands, job);
}

bool start_slices(mf_denoiser& handle, FrameDenoiseJob job, const mf_scale_use& use) {
  const Clearer claimed = claim(handle.is_claimed, "denoiser");
  job.is_scale_held = holds_scale(handle, job.input_scale, use);
  return in_frames(handle).start_slices(job);
}

void record_slice(mf_denoiser& handle, gpu::Encoder& commands, double budget_ms, mf_slice_report* report) {
  check_struct_size(report, "report");
  const Clearer claimed = claim(handle.is_claimed, "denoiser");
  const SliceReport slice = in_frames(handle).instance().record_slice(commands, budget_ms / 1000);
  std::vector<mf_rect>& tiles = handle.reported_tiles;
  tiles.clear();
  for (const std::span<const Rect> list : {slice.recorded, slice.finished}) {
    for (const Rect& tile : list) tiles.push_back({tile.x0, tile.y0, tile.width(), tile.height()});
  }
  write_struct(report, "report",
               {.recorded_tiles = tiles.data(),
                .recorded_tile_count = slice.recorded.size(),
                .finished_tiles = tiles.data() + slice.recorded.size(),
                .finished_tile_count = slice.finished.size(),
                .recorded_fraction = slice.fraction,
                .is_finished = slice.is_finished ? 1 : 0,
                .expected_seconds = slice.expected_seconds});
}

}  // namespace mf::api
