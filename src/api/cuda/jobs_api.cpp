// An enqueued job is a recording, and a blocking one a run of midframe.h, each on staged arrays.
#include "api/cuda/arrays.h"
#include "api/recording.h"

using namespace mf;
using namespace mf::api;

namespace {

using Use = CudaArrays::Use;
using Timing = CudaArrays::Timing;

// A job of midframe.h, with the field that api/recording.h also looks for.
template <class Job>
struct WithoutExposure : Job {
  const mf_image* exposure = nullptr;
};

template <class Job>
Job read_cuda_job(const Job* pointer, Timing timing) {
  Job job = read_struct(pointer, "job");
  job.struct_size = sizeof(job);
  if constexpr (requires { job.progress; }) {
    if (timing == Timing::kEnqueued && job.progress != nullptr)
      fail(Fault::kInvalidArgument, "an enqueued job cannot have a progress function");
  }
  return job;
}

// The call keeps the host's floating-point state for its callbacks.
template <class Function, class... Arguments>
void call_public(Function function, Arguments... arguments) {
  const mf_status status = call_host(function, arguments...);
  if (status != MF_OK) fail(static_cast<Fault>(status), mf_last_error());
}

auto borrower(const CudaArrays& arrays) {
  return [&arrays](const mf_image* image, const char* name, bool /*is_output*/) {
    return arrays.borrow(image, name);
  };
}

void stage_images(CudaArrays& arrays, const DenoiseSettings& settings, mf_denoise_job& job) {
  // An alpha that the frame lacks stays as it is, and a window writes an earlier frame than it is given.
  const bool may_keep_alpha =
      read_struct(job.output, "output").channels == 4 &&
      (settings.temporal == Temporal::kWindow || read_struct(job.input, "input").channels != 4);
  arrays.stage(job.input, "input");
  arrays.stage(job.albedo, "albedo");
  arrays.stage(job.normal, "normal");
  arrays.stage(job.output, "output", may_keep_alpha ? Use::kUpdate : Use::kWrite);
  arrays.stage(job.depth, "depth");
  arrays.stage(job.motion, "motion");
  arrays.stage(job.next_motion, "next_motion");
}

void stage_images(CudaArrays& arrays, mf_upscale_job& job) {
  arrays.stage(job.color, "color");
  arrays.stage(job.depth, "depth");
  arrays.stage(job.motion, "motion");
  arrays.stage(job.output, "output", Use::kWrite);
}

void give_tensors(Network& network, const CudaArrays& arrays, const std::vector<mf_tensor>& tensors,
                  bool are_outputs) {
  for (const mf_tensor& given : tensors) {
    const char* name = &required(given.name, "a tensor's name");
    FrameTensor& tensor = network.tensor(name, are_outputs);
    const Port& port =
        *std::ranges::find(are_outputs ? network.outputs() : network.inputs(), name, &Port::name);
    const bool has_shape = std::cmp_equal(given.rank, port.shape.size()) &&
                           std::equal(port.shape.begin(), port.shape.end(), given.extents);
    if (!has_shape || read_type(given.type, "a tensor's type") != port.type || given.bytes != port.bytes()) {
      fail(Fault::kInvalidArgument, "the tensor '", name, "' must be ", to_string(port.type), " ",
           to_string(port.shape), ", of ", port.bytes(), " bytes");
    }
    tensor.memory = {.external = arrays.borrow(given.buffer)};
  }
}

// The plan that an object was created with is always there.
void require_plan(bool had_plan) {
  if (!had_plan) fail(Fault::kInternal, "an enqueued job found no plan");
}

}  // namespace

mf_status mf_cuda_enqueue_denoise(mf_denoiser* denoiser, mf_cuda_stream stream, const mf_denoise_job* job) {
  return guarded([&] {
    mf_denoiser& handle = required(denoiser, "denoiser");
    WithoutExposure<mf_denoise_job> given{read_cuda_job(job, Timing::kEnqueued)};
    CudaArrays arrays(handle.device, stream, Timing::kEnqueued);
    const DenoiseSettings& settings = in_frames(handle).settings();
    if (settings.temporal == Temporal::kWindow)
      fail(Fault::kUnsupported, "a window cannot be enqueued; use mf_cuda_denoise, or causal denoising");
    if (given.next_motion != nullptr) fail(Fault::kInvalidArgument, "only a window takes next_motion");
    stage_images(arrays, settings, given);
    FrameDenoiseJob staged = read_denoise_job(settings, given, borrower(arrays));
    check_size("input", staged.inputs[0], "the denoiser is for", settings.extent);
    const int scale_use = read_enum(given.scale_use, MF_SCALE_HELD, "scale_use");
    const Clearer claimed = claim(handle.is_claimed, "denoiser");
    staged.is_scale_held = handle.held_scale.is_held(staged.input_scale, scale_use);
    arrays.job().enqueue(
        [&](gpu::Encoder& commands) { require_plan(in_frames(handle).record(commands, staged)); });
  });
}

mf_status mf_cuda_enqueue_upscale(mf_upscaler* upscaler, mf_cuda_stream stream, const mf_upscale_job* job) {
  return guarded([&] {
    mf_upscaler& handle = required(upscaler, "upscaler");
    WithoutExposure<mf_upscale_job> given{read_cuda_job(job, Timing::kEnqueued)};
    CudaArrays arrays(handle.device, stream, Timing::kEnqueued);
    stage_images(arrays, given);
    arrays.job().enqueue(
        [&](gpu::Encoder& commands) { record_upscale(handle, commands, given, borrower(arrays)); });
  });
}

mf_status mf_cuda_enqueue_run(mf_runner* runner, mf_cuda_stream stream, const mf_run_job* job) {
  return guarded([&] {
    require_graphs();
    mf_runner& handle = required(runner, "runner");
    const mf_run_job given = read_cuda_job(job, Timing::kEnqueued);
    CudaArrays arrays(handle.device, stream, Timing::kEnqueued);
    const Clearer claimed = claim(handle.is_claimed, "runner");
    Network& network = in_frames(handle);
    network.begin_job();
    give_tensors(network, arrays, arrays.stage(given.inputs, given.input_count, "job.inputs", Use::kRead),
                 false);
    give_tensors(network, arrays, arrays.stage(given.outputs, given.output_count, "job.outputs", Use::kWrite),
                 true);
    arrays.job().enqueue([&](gpu::Encoder& commands) {
      require_plan(network.record(commands, {.profile = given.profile != 0}));
    });
  });
}

mf_status mf_cuda_check_jobs(mf_device* device) {
  return guarded([&] { bridge_of(required(device, "device")).check_outputs(); });
}

mf_status mf_cuda_denoise(mf_denoiser* denoiser, mf_cuda_stream stream, const mf_denoise_job* job,
                          mf_denoise_result* result) {
  return guarded([&] {
    mf_denoiser& handle = required(denoiser, "denoiser");
    mf_denoise_job given = read_cuda_job(job, Timing::kBlocking);
    if (result != nullptr) check_struct_size(result, "result");
    CudaArrays arrays(handle.device, stream, Timing::kBlocking);
    stage_images(arrays, in_frames(handle).settings(), given);
    mf_denoise_result outcome{.struct_size = sizeof(outcome)};
    arrays.job().run_blocking([&] {
      call_public(mf_denoiser_run, denoiser, &given, &outcome);
      return outcome.has_output != 0;
    });
    if (result != nullptr) write_struct(result, "result", outcome);
  });
}

mf_status mf_cuda_upscale(mf_upscaler* upscaler, mf_cuda_stream stream, const mf_upscale_job* job,
                          mf_run_result* result) {
  return guarded([&] {
    mf_upscale_job given = read_cuda_job(job, Timing::kBlocking);
    CudaArrays arrays(required(upscaler, "upscaler").device, stream, Timing::kBlocking);
    stage_images(arrays, given);
    arrays.job().run_blocking([&] {
      call_public(mf_upscaler_run, upscaler, &given, result);
      return true;
    });
  });
}

mf_status mf_cuda_run(mf_runner* runner, mf_cuda_stream stream, const mf_run_job* job,
                      mf_run_result* result) {
  return guarded([&] {
    mf_run_job given = read_cuda_job(job, Timing::kBlocking);
    CudaArrays arrays(required(runner, "runner").device, stream, Timing::kBlocking);
    const std::vector inputs = arrays.stage(given.inputs, given.input_count, "job.inputs", Use::kRead);
    const std::vector outputs = arrays.stage(given.outputs, given.output_count, "job.outputs", Use::kWrite);
    given.inputs = inputs.data();
    given.outputs = outputs.data();
    arrays.job().run_blocking([&] {
      call_public(mf_runner_run, runner, &given, result);
      return true;
    });
  });
}
