#pragma once

#include "commands/upscale.h"

namespace midframe::tool {

// Upscales one layer of a sequence, frame by frame. The library takes only colour, so an alpha that is not
// opaque goes through a second upscaler as a grey picture. The two filter differently, so the colour goes
// through straight, and is multiplied by the new alpha. Only a glow that the output can hold keeps it
// premultiplied.
class FrameUpscaler {
 public:
  FrameUpscaler(const Device& device, const Model& model, const UpscaleRequest& request, Size render_size,
                Size output_size);

  struct Result {
    Pixels pixels;
    double device_seconds;
  };
  Result process(const InputLayer& layer, Pair jitter, bool is_cut, bool with_alpha);

  [[nodiscard]] uint64_t memory_bytes() const;

 private:
  double add_alpha(const InputLayer& layer, mf_upscale_frame numbers, Pixels& result);

  const Device& device_;
  mf_upscaler_options options_;
  mf_upscale_frame numbers_;
  OutputSettings output_;
  Upscaler colour_;
  std::optional<Upscaler> alpha_;
  bool alpha_has_history_ = false;
  bool has_met_glow_ = false;
};

}  // namespace midframe::tool
