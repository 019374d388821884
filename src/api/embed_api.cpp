#include <midframe/embed.h>

#include "api/boundary.h"
#include "api/effects.h"
#include "api/jobs.h"
#include "runtime/diagnostics.h"

using namespace mf;
using namespace mf::api;

namespace {

FrameTimeline& frames_of(const mf_device* device) {
  FrameTimeline* frames = required(device, "device").device->frames();
  if (frames == nullptr || device->own_frames) fail(Fault::kUnsupported, kNotAdopted);
  return *frames;
}

template <class Handle>
mf_status prepare(Handle* handle, const char* name, Extent size, const mf_prepare_mode& mode) {
  return guarded([&] {
    check_size(size);
    in_frames(required(handle, name))
        .prepare(size, read_enum(mode, MF_PREPARE_BACKGROUND, "mode") == MF_PREPARE_WAIT);
  });
}

template <class Handle>
mf_status get_outcome(Handle* handle, const char* name, mf_frame_outcome* outcome) {
  return guarded([&] {
    Instance& instance = in_frames(required(handle, name)).instance();
    const Clearer claimed = claim(handle->is_claimed, name);
    if (handle->device.own_frames) handle->device.own_frames->update();
    write_outcome(instance, outcome);
    if constexpr (requires { handle->held_scale; })
      handle->held_scale.note_report(instance.latest_outcome().first_dense_output);
  });
}

mf_resource_tally public_tally(const Tally& tally) {
  return {tally.live(), tally.created, tally.destroyed, tally.pending, tally.peak};
}

}  // namespace

void mf::api::write_outcome(Instance& instance, mf_frame_outcome* outcome) {
  const Outcome& latest = instance.latest_outcome();
  write_struct(outcome, "outcome",
               {.frame = latest.frame,
                .device_seconds = latest.seconds,
                .repaired_pixels = latest.repaired_pixels,
                .input_scale = latest.first_dense_output});
}

mf_status mf_device_begin_frame(mf_device* device, uint64_t frame, uint64_t finished) {
  return guarded([&] { frames_of(device).begin(frame, finished); });
}

mf_status mf_device_finish_frames(mf_device* device) {
  return guarded([&] {
    if (required(device, "device").own_frames) return device->own_frames->finish();
    frames_of(device).finish();
  });
}

mf_status mf_denoiser_prepare(mf_denoiser* denoiser, int32_t width, int32_t height, mf_prepare_mode mode) {
  return prepare(denoiser, "denoiser", {width, height}, mode);
}

mf_status mf_runner_prepare(mf_runner* runner, int32_t width, int32_t height, mf_prepare_mode mode) {
  return prepare(runner, "runner", {width, height}, mode);
}

mf_status mf_runner_describe_size(mf_runner* runner, int32_t width, int32_t height, size_t output_index,
                                  mf_tensor_info* output, size_t* step_count) {
  return guarded([&] {
    check_size({width, height});
    const auto [outputs, steps] =
        in_frames(required(runner, "runner")).outputs_and_step_count({width, height});
    if (step_count != nullptr) *step_count = steps;
    if (output == nullptr) return;
    write_struct(output, "output",
                 describe_output(*runner, output_index, numbered(outputs, output_index, "output").shape));
  });
}

mf_status mf_denoiser_get_outcome(mf_denoiser* denoiser, mf_frame_outcome* outcome) {
  return get_outcome(denoiser, "denoiser", outcome);
}

mf_status mf_upscaler_get_outcome(mf_upscaler* upscaler, mf_frame_outcome* outcome) {
  return get_outcome(upscaler, "upscaler", outcome);
}

mf_status mf_runner_get_outcome(mf_runner* runner, mf_frame_outcome* outcome) {
  return get_outcome(runner, "runner", outcome);
}

mf_status mf_denoiser_abort_slices(mf_denoiser* denoiser) {
  return guarded([&] {
    Instance& inner = in_frames(required(denoiser, "denoiser")).instance();
    const Clearer claimed = claim(denoiser->is_claimed, "denoiser");
    inner.abort_slices();
  });
}

size_t mf_device_count_capabilities(const mf_device* device) {
  const Diagnostics* diagnostics = device != nullptr ? device->device->diagnostics() : nullptr;
  return diagnostics != nullptr ? diagnostics->capabilities.size() : 0;
}

mf_status mf_device_get_capability(const mf_device* device, size_t index, mf_capability* capability) {
  return guarded([&] {
    if (index >= mf_device_count_capabilities(&required(device, "device")))
      fail(Fault::kInvalidArgument, "there is no capability number ", index);
    const Capability& found = device->device->diagnostics()->capabilities[index];
    write_struct(capability, "capability",
                 {.name = found.name,
                  .is_available = found.obstacle.empty() ? 1 : 0,
                  .reason = found.obstacle.c_str()});
  });
}

mf_status mf_device_get_resources(const mf_device* device, mf_resource_info* resources, size_t* count) {
  return guarded([&] {
    const Diagnostics* diagnostics = required(device, "device").device->diagnostics();
    const size_t room =
        std::exchange(required(count, "count"), diagnostics != nullptr ? kResourceNames.size() : 0);
    if (resources == nullptr || room == 0 || diagnostics == nullptr) return;
    const size_t stride = check_struct_size(resources, "resources");
    const Snapshot snapshot = diagnostics->tracker->snapshot();
    for (size_t kind = 0; kind < std::min(room, snapshot.size()); ++kind) {
      auto* entry = reinterpret_cast<mf_resource_info*>(reinterpret_cast<char*>(resources) + kind * stride);
      entry->struct_size = stride;
      write_struct(entry, "resources",
                   {.kind = kResourceNames.at(kind),
                    .is_shared = kind >= static_cast<size_t>(Resource::kPipelines) ? 1 : 0,
                    .objects = public_tally(snapshot.at(kind).objects),
                    .bytes = public_tally(snapshot.at(kind).bytes)});
    }
  });
}
