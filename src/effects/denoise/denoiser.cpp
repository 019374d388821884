#include "effects/denoise/denoiser.h"

#include "base/error.h"
#include "effects/common/exposure.h"
#include "effects/denoise/denoise_recipe.h"
#include "effects/denoise/temporal_graphs.h"
#include "runtime/image_overlap.h"
#include "runtime/image_size.h"

namespace mf {
namespace {

Image gather(const Image& image, std::vector<std::byte>& storage) {
  Image dense = dense_image(image.extent, image.channels, image.type);
  storage.resize(std::max<size_t>(storage.size(), dense.end_byte()));
  dense.host = storage.data();
  gather_rows(image, 0, std::span(storage).first(dense.end_byte()));
  return dense;
}

// The reverse of Denoiser::copy_aside, on the CPU. It writes no byte between the pixels.
void put_back(const Image& copy, const Image& input) {
  if (!input.buffer)
    return scatter_rows(input, 0, {copy.host, static_cast<size_t>(copy.end_byte())}, input.channels);
  std::vector<std::byte> pixel(input.pixel_bytes());
  for (int y = 0; y < input.extent.height; ++y) {
    for (int x = 0; x < input.extent.width; ++x) {
      const int64_t place = y * input.row_stride + x * input.pixel_stride;
      copy.buffer->read(copy.offset + place, pixel);
      input.buffer->write(input.offset + place, pixel);
    }
  }
}

bool works_in_place_in_a_buffer(const DenoiseJob& job) {
  const auto is_overwritten = [&](const Image& input) { return overlaps(input, job.output); };
  return job.output.buffer &&
         (std::ranges::any_of(job.inputs, is_overwritten) ||
          (job.temporal && (is_overwritten(job.temporal->depth) || is_overwritten(job.temporal->motion))));
}

BuildDenoiseGraph first_graph(Temporal temporal) {
  if (temporal == Temporal::kOff) return build_denoise_graph;
  return temporal == Temporal::kCausal ? build_causal_graph : build_admit_graph;
}

}  // namespace

Denoiser::Denoiser(const std::shared_ptr<Device>& device, const DenoiseSettings& settings,
                   const DenoiseNetworks& networks)
    : reads_host_memory_(device->info().kind == DeviceKind::kCpu),
      settings_(settings),
      instance_(device, settings.extent, denoise_recipe(settings, networks, first_graph(settings.temporal))),
      window_(settings.temporal == Temporal::kWindow
                  ? std::make_unique<FrameWindow>(device, settings, networks)
                  : nullptr),
      bindings_(instance_.first().plan().binding_count),
      spares_(device->input_copies(), settings_.extent.area()) {}

std::vector<const Instance*> Denoiser::instances() const {
  std::vector<const Instance*> all{&instance_};
  if (window_) std::ranges::copy(window_->instances(), std::back_inserter(all));
  return all;
}

uint64_t Denoiser::memory_bytes() const {
  return instance_.memory_bytes() + (window_ ? window_->memory_bytes() : 0);
}

History Denoiser::history() {
  if (settings_.temporal == Temporal::kOff) return {};
  History history;
  if (window_) {
    history = window_->history();
  } else {
    // After the requested scale, the inputs, the motion and the depth.
    const std::shared_ptr<Buffer>& state = instance_.state(static_cast<int>(input_count()) + 3);
    history = {.pieces = {{state, 0, state->size(), previous_ ? next_version() : 0}},
               .numbers = previous_ ? std::any(*previous_) : std::any(),
               .resume = [this](const std::any& numbers) {
                 previous_ = numbers.has_value() ? std::optional(std::any_cast<PreviousFrame>(numbers))
                                                 : std::nullopt;
               }};
  }
  // The first is negative, so that no other effect has the same.
  history.settings = {-static_cast<int>(settings_.temporal), settings_.extent.width, settings_.extent.height,
                      static_cast<int>(settings_.content), settings_.guide_count};
  return history;
}

void Denoiser::check(const DenoiseJob& job) const {
  if (job.inputs.empty()) return check_size("output", job.output, "the denoiser is for", settings_.extent);
  check_denoise_job(settings_, job.inputs, job.output, job.input_scale, settings_.extent);
  if (job.temporal) check_temporal_input(settings_, *job.temporal, settings_.extent);
}

// Tiles and sub-tiles read their neighbours' inputs, so working truly in place would read results.
Image Denoiser::copy_aside(Image image, InputCopy& spare) {
  if (!image.buffer) return gather(image, spare.host);
  const int64_t first = image.first_byte();
  const auto bytes = static_cast<size_t>(image.end_byte() - first);
  if (!spare.buffer || spare.buffer->size() < bytes)
    spare.buffer = instance_.plans().device().create_buffer(bytes);
  spare.buffer->copy_from(*image.buffer, first, bytes);
  image.buffer = spare.buffer;
  image.offset -= first;
  return image;
}

void Denoiser::bind_causal(std::span<Binding> bindings, const TemporalInput& input,
                           const Image& output) const {
  temporal::Frame frame = describe_temporal_frame(settings_, bindings[1].image, input,
                                                  previous_ ? previous_->jitter : input.jitter);
  if (previous_ && !input.is_reset) {
    frame.previous_size = previous_->size;
    frame.links = 1;
  }
  const std::span rest = bindings.subspan(1 + input_count());
  rest[0].image = input.motion;
  rest[1].image = input.depth;
  rest[4].image = blended_part(output, frame);  // After the two states.
  for (Binding& binding : bindings) binding.constants = JobConstants(frame);
}

DenoiseResult Denoiser::run_in_window(const DenoiseJob& job, std::span<Binding> bindings) {
  if (job.inputs.empty()) return window_->drain(job);
  const TemporalInput& input = *job.temporal;
  const std::span rest = bindings.subspan(1 + input_count());
  rest[0].image = input.motion;
  rest[1].image = input.depth;
  rest[2].image = input.next_motion.value_or(input.motion);
  return window_->add(job, instance_, bindings);
}

DenoiseResult Denoiser::run(const DenoiseJob& job) {
  const InputCopyPool::Turn spares = spares_.take_turn();
  spares->blocks.resize(kDenoiseInputNames.size());
  std::vector<Binding> bindings(bindings_.size());
  bindings[0].parameter = requested_scale(settings_.content, job.input_scale, job.is_scale_held);
  // A GPU works on copies of host images anyway, and a temporal job writes only after it has read all.
  const auto is_at_risk = [&](const Image& input) {
    return (input.buffer || reads_host_memory_) && !job.temporal && overlaps(input, job.output);
  };
  for (size_t i = 0; i < job.inputs.size(); ++i) {
    const Image& input = job.inputs[i];
    bindings[1 + i].image = is_at_risk(input) ? copy_aside(input, spares->blocks[i]) : input;
  }
  if (window_) return run_in_window(job, bindings);

  DenoiseResult result;
  bindings.back().dense = &result.input_scale;
  if (job.temporal) {
    bind_causal(bindings, *job.temporal, job.output);
  } else {
    bindings[1 + input_count()].image = job.output;
  }
  // A cancel must leave the inputs whole. The CPU puts them back, and a GPU, which could not do that without
  // writing between the pixels, goes on to the end.
  const bool must_finish = !reads_host_memory_ && works_in_place_in_a_buffer(job);
  const auto keep_going = [&](double done) { return job.keep_going(done) || (must_finish && done > 0); };
  try {
    result.report = instance_.run(settings_.extent, bindings, keep_going, job.profile);
  } catch (const Error&) {
    for (size_t i = 0; reads_host_memory_ && i < job.inputs.size(); ++i) {
      if (is_at_risk(job.inputs[i])) put_back(bindings[1 + i].image, job.inputs[i]);
    }
    throw;
  }
  if (job.temporal) previous_ = {settings_.extent, job.temporal->jitter};
  return result;
}

std::shared_ptr<Executable> Denoiser::find_plan(const FrameDenoiseJob& job) {
  if (window_) fail(Fault::kUnsupported, "a window cannot be recorded; use causal denoising inside a frame");
  instance_.refuse_while_slicing();
  const std::span inputs = std::span(job.inputs).first(input_count());
  check_denoise_job(settings_, inputs, job.output, job.input_scale, inputs[0].extent);
  for (size_t i = 0; i < inputs.size(); ++i)
    check_apart("output", job.output, kDenoiseInputNames.at(i), inputs[i]);
  if (job.temporal) {
    check_temporal_input(settings_, *job.temporal, inputs[0].extent);
    check_apart("output", job.output, "depth", job.temporal->depth);
    check_apart("output", job.output, "motion", job.temporal->motion);
  }
  if (job.exposure && job.input_scale != 0)
    fail(Fault::kInvalidArgument, "only one of input_scale and exposure may be set");
  return instance_.find(job.output.extent);
}

FrameJob Denoiser::bind(const FrameDenoiseJob& job, const Executable& plan) {
  bindings_[0].parameter = requested_scale(settings_.content, job.input_scale, job.is_scale_held);
  for (size_t i = 0; i < input_count(); ++i) bindings_[1 + i].image = job.inputs.at(i);
  if (job.temporal) {
    bind_causal(bindings_, *job.temporal, job.output);
  } else {
    bindings_[1 + input_count()].image = job.output;
  }
  FrameJob bound{.size = job.output.extent, .bindings = bindings_, .profile = job.profile};
  if (job.exposure) {
    // The first two steps still run, since they also look for negative components.
    bindings_[0].parameter = exposure::kScaleIsOnDevice;
    exposure_ = exposure_conversion(plan.plan(), *job.exposure);
    bound.conversions = {&exposure_, 1};
  }
  return bound;
}

bool Denoiser::record(gpu::Encoder& commands, const FrameDenoiseJob& job) {
  const std::shared_ptr<Executable> plan = find_plan(job);
  if (!plan) return false;
  instance_.record(commands, plan, bind(job, *plan));
  if (job.temporal) previous_ = {job.output.extent, job.temporal->jitter};
  return true;
}

bool Denoiser::start_slices(const FrameDenoiseJob& job) {
  if (job.temporal) fail(Fault::kUnsupported, "a temporal job cannot be recorded in slices");
  const std::shared_ptr<Executable> plan = find_plan(job);
  if (plan) instance_.start_slices(plan, bind(job, *plan));
  return plan != nullptr;
}

}  // namespace mf
