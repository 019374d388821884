#include "api/boundary.h"
#include "api/effects.h"
#include "api/jobs.h"

struct mf_history {
  mf::HistoryCopy copy;
};

using namespace mf;
using namespace mf::api;

namespace {

template <class Handle>
Clearer claim_history(Handle& handle, const char* name) {
  if (handle.device.own_frames) {
    handle.device.own_frames->finish();
  } else if (handle.in_frames != nullptr) {
    fail(Fault::kUnsupported, "on an adopted device, a history can be neither saved nor restored");
  }
  return claim(handle.is_claimed, name);
}

template <class Handle, class Effect>
mf_status save_history(Handle* given, Movable<Effect> Handle::* effect, const char* name,
                       mf_history** history) {
  return create_handle(history, [&] {
    Handle& handle = required(given, name);
    const Clearer claimed = claim_history(handle, name);
    return std::make_unique<mf_history>((handle.*effect).save_history());
  });
}

template <class Handle, class Effect>
mf_status restore_history(Handle* given, Movable<Effect> Handle::* effect, const char* name,
                          const mf_history* history) {
  return guarded([&] {
    Handle& handle = required(given, name);
    const Clearer claimed = claim_history(handle, name);
    const HistoryCopy& copy = required(history, "history").copy;
    if (!copy.suits((handle.*effect)->history()))
      fail(Fault::kInvalidArgument, "the history comes from an object with other options than this ", name);
    (handle.*effect).restore_history(copy);
  });
}

}  // namespace

mf_status mf_denoiser_save_history(mf_denoiser* denoiser, mf_history** history) {
  return save_history(denoiser, &mf_denoiser::denoiser, "denoiser", history);
}

mf_status mf_upscaler_save_history(mf_upscaler* upscaler, mf_history** history) {
  return save_history(upscaler, &mf_upscaler::upscaler, "upscaler", history);
}

mf_status mf_runner_save_history(mf_runner* runner, mf_history** history) {
  return save_history(runner, &mf_runner::network, "runner", history);
}

void mf_history_release(mf_history* history) { release_handle(history); }

mf_status mf_denoiser_restore_history(mf_denoiser* denoiser, const mf_history* history) {
  return restore_history(denoiser, &mf_denoiser::denoiser, "denoiser", history);
}

mf_status mf_upscaler_restore_history(mf_upscaler* upscaler, const mf_history* history) {
  return restore_history(upscaler, &mf_upscaler::upscaler, "upscaler", history);
}

mf_status mf_runner_restore_history(mf_runner* runner, const mf_history* history) {
  return restore_history(runner, &mf_runner::network, "runner", history);
}
