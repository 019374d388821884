#include <midframe/vulkan.h>

#include "api/recording.h"
#include "api/vulkan_images.h"

using namespace mf;
using namespace mf::api;

namespace {

constexpr mf_device::Host kVulkan = mf_device::Host::kVulkan;

void* checked(VkCommandBuffer commands) {
  if (commands == VK_NULL_HANDLE) fail(Fault::kInvalidArgument, "the command buffer is NULL");
  return commands;
}

FrameDenoiseJob read_job(const mf_denoiser& handle, const mf_vulkan_denoise_job* pointer) {
  const mf_vulkan_denoise_job given = read_struct(pointer, "job");
  FrameDenoiseJob job = read_denoise_job(handle.denoiser->settings(), given, read_vulkan_image);
  job.profile = given.profile != 0;
  return job;
}

}  // namespace

mf_status mf_vulkan_record_denoise(mf_denoiser* denoiser, VkCommandBuffer commands,
                                   const mf_vulkan_denoise_job* job) {
  return guarded_recording([&] {
    mf_denoiser& handle = adopted(denoiser, "denoiser", kVulkan);
    return record_denoise(handle, checked(commands), read_job(handle, job));
  });
}

mf_status mf_vulkan_start_slices(mf_denoiser* denoiser, const mf_vulkan_denoise_job* job) {
  return guarded_recording([&] {
    mf_denoiser& handle = adopted(denoiser, "denoiser", kVulkan);
    return start_slices(handle, read_job(handle, job));
  });
}

mf_status mf_vulkan_record_slice(mf_denoiser* denoiser, VkCommandBuffer commands, double budget_ms,
                                 mf_slice_report* report) {
  return guarded([&] {
    mf_denoiser& handle = adopted(denoiser, "denoiser", kVulkan);
    record_slice(handle, checked(commands), budget_ms, report);
  });
}

mf_status mf_vulkan_record_upscale(mf_upscaler* upscaler, VkCommandBuffer commands,
                                   const mf_vulkan_upscale_job* job) {
  return guarded([&] {
    mf_upscaler& handle = adopted(upscaler, "upscaler", kVulkan);
    const mf_vulkan_upscale_job given = read_struct(job, "job");
    record_upscale(handle, checked(commands), given, read_vulkan_image, given.profile != 0);
  });
}

mf_status mf_vulkan_record_run(mf_runner* runner, VkCommandBuffer commands, const mf_vulkan_run_job* job) {
  return guarded_recording([&] {
    mf_runner& handle = adopted(runner, "runner", kVulkan);
    const mf_vulkan_run_job given = read_struct(job, "job");
    return record_run(handle, checked(commands), given, read_vulkan_image, given.profile != 0);
  });
}
