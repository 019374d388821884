#include "commands/shot_denoiser.h"

#include <utility>

#include "support/interrupt.h"

namespace midframe::tool {

LayerKey key_of(const Target& target, const Image& image) {
  return {image.parts[target.layer.part].name, display_name(image, target.layer)};
}

mf_image view_of(const Pixels& pixels, int channels) {
  mf_image view = image(pixels.values.data(), pixels.width, pixels.height, channels);
  view.pixel_stride = pixels.channels * static_cast<int64_t>(sizeof(float));
  return view;
}

mf_image main_view_of(const Target& target) { return view_of(target.pixels, target.denoises_alpha ? 4 : 3); }

ShotDenoiser::Outline ShotDenoiser::outline_of_targets(const Frame& frame) {
  Outline outline;
  for (const Target& target : frame.targets) {
    outline.emplace_back(key_of(target, frame.image), frame.image.parts[target.layer.part].window,
                         target.content, target.denoises_alpha, target.albedo != nullptr,
                         target.normal != nullptr);
  }
  return outline;
}

bool ShotDenoiser::suits(const Frame& frame) const {
  return outline_.empty() || outline_ == outline_of_targets(frame);
}

void ShotDenoiser::begin(const Frame& frame, bool is_context) {
  if (!suits(frame)) streams_.clear();
  outline_ = outline_of_targets(frame);
  is_context_ = is_context;
}

Denoiser* ShotDenoiser::find(const LayerKey& key) {
  const auto found = streams_.find(key);
  return found != streams_.end() ? &found->second.denoiser : nullptr;
}

Denoiser& ShotDenoiser::add(const LayerKey& key, Denoiser denoiser) {
  return streams_.try_emplace(key, Stream{std::move(denoiser)}).first->second.denoiser;
}

// While none waits there is no output to give, and `spare` stays as it is.
mf_denoise_result ShotDenoiser::run_into_oldest(Stream& stream, mf_denoise_job job, const Target& spare) {
  const mf_image output = main_view_of(stream.waiting.empty() ? spare : *stream.waiting.front());
  job.output = &output;
  const mf_denoise_result result = stream.denoiser.run(job);
  if (result.has_output != 0 && !stream.waiting.empty()) {
    stream.waiting.front()->is_waiting = false;
    stream.waiting.pop_front();
  }
  return result;
}

mf_denoise_result ShotDenoiser::run(const LayerKey& key, Target& target, mf_denoise_job job) {
  Stream& stream = streams_.at(key);
  const bool is_window = request_.temporal == MF_TEMPORAL_WINDOW;
  const MotionSettings& settings = request_.settings.motion;
  const DepthKind kind = settings.depth_kind_in_use();
  const mf_temporal_frame frame{
      .near_plane = static_cast<float>(settings.camera.near_plane),
      .far_plane = static_cast<float>(settings.camera.far_plane),
      .depth_flags = is_distance(kind) ? uint32_t{MF_DEPTH_DISTANCE} : depth_flags_of(kind),
      .reset = stream.is_new_shot ? 1 : 0,
      .view = request_.view,
      .is_context = is_window && is_context_ ? 1 : 0};
  const MotionPasses& passes = *target.motion;
  const mf_image depth = image(passes.depth.data(), job.input->width, job.input->height, 1);
  const mf_image motion = image(passes.motion.data(), depth.width, depth.height, 2);
  const mf_image next_motion = image(passes.next_motion.data(), depth.width, depth.height, 2);
  job.depth = &depth;
  job.motion = &motion;
  job.frame = &frame;
  if (is_window && !passes.next_motion.empty()) job.next_motion = &next_motion;
  const mf_denoise_result result = run_into_oldest(stream, job, target);
  stream.is_new_shot = false;
  target.is_waiting = is_window && !is_context_;
  if (target.is_waiting) stream.waiting.push_back(&target);
  return result;
}

void ShotDenoiser::end() try {
  for (auto& [key, stream] : streams_) {
    stream.is_new_shot = true;
    while (!stream.waiting.empty()) {
      stop_if_interrupted();
      if (run_into_oldest(stream, {}, *stream.waiting.front()).has_output == 0)
        throw Error(MF_ERROR_INTERNAL, "the denoiser no longer holds this frame");
    }
  }
} catch (...) {
  streams_.clear();
  throw;
}

}  // namespace midframe::tool
