#include "api/boundary.h"
#include "api/effects.h"
#include "api/images.h"
#include "api/jobs.h"

using namespace mf;
using namespace mf::api;

mf_upscaler::mf_upscaler(const mf_device& opened, const std::shared_ptr<const CheckedModel>& model,
                         const UpscaleSettings& settings)
    : device(opened),
      upscaler(opened, "upscaler", [model, settings](const std::shared_ptr<Device>& on, int halvings) {
        if (halvings > 0) fail(Fault::kUnsupported, "the upscaler has no tiles");
        return std::make_shared<Upscaler>(on, model->model, settings);
      }) {}

namespace {

template <class Number>
Number or_default(Number given, Number fallback) {
  return given != 0 ? given : fallback;
}

UpscaleSettings read_settings(const mf_upscaler_options& given) {
  const Extent output{given.output_width, given.output_height};
  const Extent most{or_default(given.max_render_width, output.width - output.width / 2),
                    or_default(given.max_render_height, output.height - output.height / 2)};
  const bool is_wide =
      read_enum(given.history_precision, MF_PRECISION_FP16, "history_precision") == MF_PRECISION_FP32;
  return {output,
          most,
          {or_default(given.min_render_width, most.width), or_default(given.min_render_height, most.height)},
          is_wide ? ElementType::kFloat32 : ElementType::kFloat16};
}

void reach_upscale_images(UpscaleJob& job, Attempt& attempt) {
  for (Image* input : {&job.color, &job.depth, &job.motion}) attempt.reads(*input);
  attempt.writes(job.output, job.output.channels);
  if (job.frame.is_reset) attempt.starts_afresh();
}

}  // namespace

UpscaleFrame mf::api::read_upscale_frame(const mf_upscale_frame* frame) {
  static_assert(static_cast<int>(nss::View::kMismatch) == MF_VIEW_MISMATCH);
  const mf_upscale_frame given = read_struct(frame, "frame");
  if ((given.depth_flags & ~uint32_t{MF_DEPTH_REVERSED | MF_DEPTH_INFINITE}) != 0)
    fail(Fault::kInvalidArgument, "the depth flags ", given.depth_flags, " include unknown bits");
  return {
      .jitter = {given.jitter_x, given.jitter_y},
      .motion_scale = {or_default(given.motion_scale_x, 1.0F), or_default(given.motion_scale_y, 1.0F)},
      .exposure = given.exposure <= 0 ? 0 : given.exposure,
      .camera = {given.near_plane, given.far_plane, given.vertical_fov,
                 (given.depth_flags & MF_DEPTH_REVERSED) != 0, (given.depth_flags & MF_DEPTH_INFINITE) != 0},
      .is_reset = given.reset != 0,
      .view = static_cast<nss::View>(read_enum(given.view, MF_VIEW_MISMATCH, "view"))};
}

mf_status mf_upscaler_create(mf_device* device, const mf_upscaler_options* options, mf_upscaler** upscaler) {
  return create_handle(upscaler, [&] {
    require_graphs();
    const mf_device& opened = required(device, "device");
    const mf_upscaler_options given = read_struct(options, "options");
    if (given.model == nullptr)
      fail(Fault::kInvalidArgument,
           "the upscaler needs Arm's model as options.model; `midframe models fetch nss` gets it");
    return std::make_unique<mf_upscaler>(opened, given.model->model, read_settings(given));
  });
}

void mf_upscaler_release(mf_upscaler* upscaler) { release_handle(upscaler); }

mf_status mf_upscaler_run(mf_upscaler* upscaler, const mf_upscale_job* job, mf_run_result* result) {
  return guarded([&] {
    mf_upscaler& handle = required(upscaler, "upscaler");
    const mf_upscale_job given = read_struct(job, "job");
    if (result != nullptr) check_struct_size(result, "result");
    const Device& device = *handle.device.device;
    const UpscaleJob checked{.color = read_image(given.color, "color", device),
                             .depth = read_image(given.depth, "depth", device),
                             .motion = read_image(given.motion, "motion", device),
                             .output = read_image(given.output, "output", device),
                             .frame = read_upscale_frame(given.frame),
                             .profile = given.profile != 0};
    const Clearer claimed = claim(handle.is_claimed, "upscaler");
    const RunReport report = handle.upscaler.run(checked, reach_upscale_images);
    if (report.may_have_saturated) warn_of_saturation(handle.device, checked.output);
    if (result != nullptr) write_struct(result, "result", {.device_seconds = report.device_seconds});
  });
}

mf_status mf_upscaler_get_info(const mf_upscaler* upscaler, mf_upscaler_info* info) {
  return guarded([&] {
    const std::shared_ptr<Upscaler> held = required(upscaler, "upscaler").upscaler.get();
    Upscaler& described = *held;
    const UpscaleSettings& settings = described.settings();
    write_struct(info, "info",
                 {.max_render_width = settings.max_render.width,
                  .max_render_height = settings.max_render.height,
                  .history_precision =
                      settings.history == ElementType::kFloat16 ? MF_PRECISION_FP16 : MF_PRECISION_FP32,
                  .memory_bytes = described.instance().memory_bytes(),
                  .step_count = described.instance().steps().size()});
  });
}

mf_status mf_upscaler_get_step(const mf_upscaler* upscaler, size_t index, mf_step_info* info) {
  return guarded([&] {
    const std::shared_ptr<Upscaler> held = required(upscaler, "upscaler").upscaler.get();
    write_step(info, upscaler->upscaler, held->instance(), index, upscaler->is_claimed.is_set());
  });
}

mf_status mf_upscale_jitter(uint64_t frame, int32_t render_width, int32_t output_width, float* x, float* y) {
  return guarded([&] {
    const std::array<float, 2> jitter = standard_jitter(frame, render_width, output_width);
    required(x, "x") = jitter[0];
    required(y, "y") = jitter[1];
  });
}

mf_status mf_upscale_mip_bias(int32_t render_width, int32_t output_width, float* bias) {
  return guarded([&] { required(bias, "bias") = mip_bias(render_width, output_width); });
}
