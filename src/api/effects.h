// The handles of the effects, which both run and record.
#pragma once

#include <midframe/embed.h>

#include <atomic>
#include <future>
#include <mutex>

#include "api/fallback/movable.h"
#include "api/handles.h"
#include "api/held_scale.h"
#include "effects/denoise/denoiser.h"
#include "effects/network/network.h"
#include "effects/upscale/upscaler.h"

struct mf_denoiser {
  mf_denoiser(const mf_device& opened, const mf::DenoiseSettings& settings);

  mf_device device;
  std::string weights_name;
  mf::api::Movable<mf::Denoiser> denoiser;
  mf::Denoiser* in_frames = device.device->frames() != nullptr ? denoiser.get().get() : nullptr;
  std::vector<mf_rect> reported_tiles;
  mf::ProcessFlag is_claimed;  // From a job's start until its outcome has been taken.
  mf::ProcessFlag is_running;
  std::atomic<bool> is_cancelled = false;
  mf::api::HeldScale held_scale;
  struct StartedJob {
    std::mutex mutex;
    std::future<mf::DenoiseResult> outcome;
  };
  mf::PerProcess<StartedJob> started;  // Last, so that destroying it joins the job before the rest goes.
};

struct mf_upscaler {
  mf_upscaler(const mf_device& opened, const std::shared_ptr<const mf::CheckedModel>& model,
              const mf::UpscaleSettings& settings);

  mf_device device;
  mf::api::Movable<mf::Upscaler> upscaler;
  mf::Upscaler* in_frames = device.device->frames() != nullptr ? upscaler.get().get() : nullptr;
  mf::ProcessFlag is_claimed;
};

struct mf_runner {
  mf_runner(const mf_device& opened, const std::shared_ptr<const mf::Model>& model,
            const mf::NetworkSettings& settings);
  mf_runner(const mf_device& opened, mf::api::UntypedMovable::Make make)
      : device(opened), network(opened, "model", std::move(make)) {}

  mf_device device;
  mf::api::Movable<mf::Network> network;
  mf::Network* in_frames = device.device->frames() != nullptr ? network.get().get() : nullptr;
  std::optional<std::vector<mf::Shape>> result_shapes;  // Of the latest blocking run, if it succeeded.
  mf::ProcessFlag is_claimed;
};

namespace mf::api {

constexpr const char* kNotAdopted = "only an adopted device has frames, and this one is Midframe's own";

template <class Handle>
auto& in_frames(Handle& handle) {
  if (!handle.in_frames) fail(Fault::kUnsupported, kNotAdopted);
  return *handle.in_frames;
}

DenoiseSettings read_denoise_settings(const mf_denoiser_options* options, const Device& device);
// Guides must be set exactly for those that the denoiser was created with.
void check_guides(const DenoiseSettings& settings, bool has_albedo, bool has_normal);
// Its images are left for the caller to set.
TemporalInput read_temporal_frame(const mf_temporal_frame* frame);

// For any API's job, with read(image, name).
template <class Job, class Read>
std::optional<TemporalInput> read_temporal_input(const DenoiseSettings& settings, const Job& given,
                                                 const Read& read) {
  if (settings.temporal == Temporal::kOff) {
    if (given.depth != nullptr || given.motion != nullptr || given.frame != nullptr)
      fail(Fault::kInvalidArgument, "the job has depth, motion or a frame, but the denoiser is not temporal");
    return std::nullopt;
  }
  TemporalInput input = read_temporal_frame(given.frame);
  input.depth = read(given.depth, "depth");
  input.motion = read(given.motion, "motion");
  return input;
}

UpscaleFrame read_upscale_frame(const mf_upscale_frame* frame);

void write_outcome(Instance& instance, mf_frame_outcome* outcome);

// With `shape` in place of the planned one.
mf_tensor_info describe_output(const mf_runner& runner, size_t index, const Shape& shape);

}  // namespace mf::api
