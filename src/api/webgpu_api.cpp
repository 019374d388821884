#include <midframe/webgpu.h>

#include "api/recording.h"
#include "api/webgpu_images.h"
#include "webgpu/bound_plan.h"
#include "webgpu/open_device.h"

using namespace mf;
using namespace mf::api;

namespace {

constexpr mf_device::Host kWebGpu = mf_device::Host::kWebGpu;

// The host's encoder and timestamps, as a recorder takes them.
class CheckedPass {
 public:
  CheckedPass(const mf_device& device, WGPUCommandEncoder encoder, const mf_webgpu_timestamps* timestamps)
      : pass_{encoder} {
    if (encoder == nullptr) fail(Fault::kInvalidArgument, "the encoder is NULL");
    if (timestamps == nullptr) return;
    const mf_webgpu_timestamps given = read_struct(timestamps, "job.timestamps");
    const webgpu::Functions& wgpu = webgpu::context_of(*device.device).wgpu();
    if (given.query_set == nullptr || wgpu.wgpuQuerySetGetType(given.query_set) != WGPUQueryType_Timestamp)
      fail(Fault::kInvalidArgument, "the timestamps need a query set of that type");
    const uint32_t count = wgpu.wgpuQuerySetGetCount(given.query_set);
    const auto fits = [&](uint32_t index) {
      return index < count || index == WGPU_QUERY_SET_INDEX_UNDEFINED;
    };
    if (!fits(given.beginning_index) || !fits(given.end_index) || given.beginning_index == given.end_index)
      fail(Fault::kInvalidArgument, "the timestamps need different indices below their set's count of ",
           count);
    writes_ = {given.query_set, given.beginning_index, given.end_index};
    pass_.timestamps = &writes_;
  }
  CheckedPass(const CheckedPass&) = delete;
  CheckedPass& operator=(const CheckedPass&) = delete;

  void* commands() { return &pass_; }

 private:
  webgpu::Pass pass_;
  WGPUComputePassTimestampWrites writes_{};
};

}  // namespace

mf_status mf_webgpu_adopt_device(const mf_webgpu_device_options* options, mf_device** device) {
  return create_handle(device, [&] {
    const mf_webgpu_device_options host = read_struct(options, "options");
    if (host.lookup == nullptr) fail(Fault::kInvalidArgument, "options.lookup is NULL");
    if (host.device == nullptr) fail(Fault::kInvalidArgument, "options.device is NULL");
    if ((host.flags & ~uint32_t{MF_WEBGPU_NO_DOT_PRODUCTS}) != 0)
      fail(Fault::kInvalidArgument, "the flags ", host.flags, " include unknown bits");
    const DeviceOptions common = read_device_options(
        host.common != nullptr ? read_struct(host.common, "options.common") : mf_device_options{});
    return std::make_unique<mf_device>(webgpu::adopt_device(host), common.warn, kWebGpu);
  });
}

mf_status mf_webgpu_report_loss(mf_device* device) {
  return guarded([&] {
    check_host(required(device, "device"), kWebGpu);
    webgpu::context_of(*device->device).note_loss();
  });
}

mf_status mf_webgpu_record_denoise(mf_denoiser* denoiser, WGPUCommandEncoder encoder,
                                   const mf_webgpu_denoise_job* job) {
  return guarded_recording([&] {
    mf_denoiser& handle = adopted(denoiser, "denoiser", kWebGpu);
    const mf_webgpu_denoise_job given = read_struct(job, "job");
    CheckedPass pass(handle.device, encoder, given.timestamps);
    return record_denoise(
        handle, pass.commands(),
        read_denoise_job(handle.denoiser->settings(), given, WebGpuImageReader{handle.device}));
  });
}

mf_status mf_webgpu_start_slices(mf_denoiser* denoiser, const mf_webgpu_denoise_job* job) {
  return guarded_recording([&] {
    mf_denoiser& handle = adopted(denoiser, "denoiser", kWebGpu);
    const mf_webgpu_denoise_job given = read_struct(job, "job");
    if (given.timestamps != nullptr)
      fail(Fault::kInvalidArgument, "slices are sized by their own timestamps, and cannot take the host's");
    return start_slices(
        handle, read_denoise_job(handle.denoiser->settings(), given, WebGpuImageReader{handle.device}));
  });
}

mf_status mf_webgpu_record_slice(mf_denoiser* denoiser, WGPUCommandEncoder encoder, double budget_ms,
                                 mf_slice_report* report) {
  return guarded([&] {
    mf_denoiser& handle = adopted(denoiser, "denoiser", kWebGpu);
    CheckedPass pass(handle.device, encoder, nullptr);
    record_slice(handle, pass.commands(), budget_ms, report);
  });
}

mf_status mf_webgpu_record_upscale(mf_upscaler* upscaler, WGPUCommandEncoder encoder,
                                   const mf_webgpu_upscale_job* job) {
  return guarded([&] {
    mf_upscaler& handle = adopted(upscaler, "upscaler", kWebGpu);
    const mf_webgpu_upscale_job given = read_struct(job, "job");
    CheckedPass pass(handle.device, encoder, given.timestamps);
    record_upscale(handle, pass.commands(), given, WebGpuImageReader{handle.device}, false);
  });
}

mf_status mf_webgpu_record_run(mf_runner* runner, WGPUCommandEncoder encoder, const mf_webgpu_run_job* job) {
  return guarded_recording([&] {
    mf_runner& handle = adopted(runner, "runner", kWebGpu);
    const mf_webgpu_run_job given = read_struct(job, "job");
    CheckedPass pass(handle.device, encoder, given.timestamps);
    return record_run(handle, pass.commands(), given, WebGpuImageReader{handle.device}, false);
  });
}
