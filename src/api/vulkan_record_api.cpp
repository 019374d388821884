#include <midframe/vulkan.h>

#include <cmath>

#include "api/boundary.h"
#include "api/effects.h"
#include "api/jobs.h"
#include "api/vulkan_images.h"

using namespace mf;
using namespace mf::api;

namespace {

// `work` says whether it had a plan. Throwing would allocate, and having none is no accident.
template <class Work>
mf_status guarded_recording(const Work& work) {
  bool had_plan = true;
  const mf_status status = guarded([&] { had_plan = work(); });
  return had_plan ? status : report(MF_ERROR_NOT_READY, "the plan for this size is still being built");
}

void* checked(VkCommandBuffer commands) {
  if (commands == VK_NULL_HANDLE) fail(Fault::kInvalidArgument, "the command buffer is NULL");
  return commands;
}

FrameDenoiseJob read_job(const mf_denoiser& handle, const mf_vulkan_denoise_job* pointer) {
  const mf_vulkan_denoise_job given = read_struct(pointer, "job");
  check_guides(handle.denoiser.settings(), given.albedo != nullptr, given.normal != nullptr);
  FrameDenoiseJob job{.inputs = {read_vulkan_image(given.input, "input", false)},
                      .output = read_vulkan_image(given.output, "output", true),
                      .input_scale = given.input_scale,
                      .profile = given.profile != 0};
  if (given.albedo != nullptr) job.inputs[1] = read_vulkan_image(given.albedo, "albedo", false);
  if (given.normal != nullptr) job.inputs[2] = read_vulkan_image(given.normal, "normal", false);
  if (given.exposure != nullptr) job.exposure = read_vulkan_image(given.exposure, "exposure", false);
  return job;
}

void read_tensor(const mf_vulkan_tensor& given, bool is_output, FrameNetwork& network) {
  const char* name = &required(given.name, "a tensor's name");
  FrameTensor& tensor = network.tensor(name, is_output);
  if ((given.buffer == VK_NULL_HANDLE) == (given.image == nullptr))
    fail(Fault::kInvalidArgument, "the tensor '", name, "': exactly one of buffer and image must be set");
  if (given.image == nullptr) {
    if (given.offset % kTensorAlignment != 0 || given.offset > uint64_t{kMaxDistance}) {
      fail(Fault::kInvalidArgument, "the tensor '", name, "': its offset is ", given.offset,
           ", but must be a multiple of ", kTensorAlignment, " inside its buffer");
    }
    tensor.memory = {.offset = given.offset, .borrowed = {reinterpret_cast<uint64_t>(given.buffer)}};
    return;
  }
  tensor.conversion = Conversion{.image = read_vulkan_image(given.image, name, is_output)};
  if (std::ranges::any_of(given.scale, [](float scale) { return scale != 0; }))
    std::ranges::copy(given.scale, tensor.conversion->scale.begin());
  std::ranges::copy(given.bias, tensor.conversion->bias.begin());
}

// A caller built against a later release has longer elements.
void read_tensors(const mf_vulkan_tensor* first, size_t count, bool are_outputs, FrameNetwork& network) {
  const char* name = are_outputs ? "job.outputs" : "job.inputs";
  for (size_t i = 0; i < count; ++i) {
    const char* bytes = reinterpret_cast<const char*>(first) + i * required(first, name).struct_size;
    read_tensor(read_struct(reinterpret_cast<const mf_vulkan_tensor*>(bytes), name), are_outputs, network);
  }
}

}  // namespace

mf_status mf_vulkan_record_denoise(mf_denoiser* denoiser, VkCommandBuffer commands,
                                   const mf_vulkan_denoise_job* job) {
  return guarded_recording([&] {
    FrameDenoiser& inner = in_frames(required(denoiser, "denoiser"));
    const Clearer claimed = claim(denoiser->is_claimed, "denoiser");
    return inner.record(checked(commands), read_job(*denoiser, job));
  });
}

mf_status mf_vulkan_start_slices(mf_denoiser* denoiser, const mf_vulkan_denoise_job* job) {
  return guarded_recording([&] {
    FrameDenoiser& inner = in_frames(required(denoiser, "denoiser"));
    const Clearer claimed = claim(denoiser->is_claimed, "denoiser");
    return inner.start_slices(read_job(*denoiser, job));
  });
}

mf_status mf_vulkan_record_slice(mf_denoiser* denoiser, VkCommandBuffer commands, double budget_ms,
                                 mf_slice_report* report) {
  return guarded([&] {
    FrameDenoiser& inner = in_frames(required(denoiser, "denoiser"));
    check_struct_size(report, "report");
    const Clearer claimed = claim(denoiser->is_claimed, "denoiser");
    const SliceReport slice = inner.record_slice(checked(commands), budget_ms / 1000);
    std::vector<mf_rect>& tiles = denoiser->reported_tiles;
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
  });
}

mf_status mf_vulkan_record_upscale(mf_upscaler* upscaler, VkCommandBuffer commands,
                                   const mf_vulkan_upscale_job* job) {
  return guarded([&] {
    Upscaler& inner = in_frames(required(upscaler, "upscaler"));
    const mf_vulkan_upscale_job given = read_struct(job, "job");
    const UpscaleJob images{.color = read_vulkan_image(given.color, "color", false),
                            .depth = read_vulkan_image(given.depth, "depth", false),
                            .motion = read_vulkan_image(given.motion, "motion", false),
                            .output = read_vulkan_image(given.output, "output", true),
                            .frame = read_upscale_frame(given.frame),
                            .profile = given.profile != 0};
    std::optional<Image> exposure;
    if (given.exposure != nullptr) exposure = read_vulkan_image(given.exposure, "exposure", false);
    if (exposure && given.frame->exposure != 0)
      fail(Fault::kInvalidArgument, "only one of the job's exposure and the frame's may be set");
    const Clearer claimed = claim(upscaler->is_claimed, "upscaler");
    inner.record(checked(commands), images, exposure);
  });
}

mf_status mf_vulkan_record_run(mf_runner* runner, VkCommandBuffer commands, const mf_vulkan_run_job* job) {
  return guarded_recording([&] {
    FrameNetwork& network = in_frames(required(runner, "runner"));
    const mf_vulkan_run_job given = read_struct(job, "job");
    const Extent size{given.width, given.height};
    if (size != Extent{}) check_size(size);
    const Clearer claimed = claim(runner->is_claimed, "runner");
    network.begin_job();
    read_tensors(given.inputs, given.input_count, false, network);
    read_tensors(given.outputs, given.output_count, true, network);
    return network.record(checked(commands), {size, given.first_step, given.step_count, given.profile != 0});
  });
}
