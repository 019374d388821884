// The temporal denoisers of a shot: one for each layer, since each keeps that layer's frames.
#pragma once

#include <deque>
#include <map>
#include <tuple>

#include "commands/denoise.h"

namespace midframe::tool {

using LayerKey = std::pair<std::string, std::string>;  // the names of the part and the layer
LayerKey key_of(const Target& target, const Image& image);

// Of the first `channels` of each pixel.
mf_image view_of(const Pixels& pixels, int channels);
// What the denoiser reads and writes of a target.
mf_image main_view_of(const Target& target);

class ShotDenoiser {
 public:
  explicit ShotDenoiser(const DenoiseRequest& request) : request_(request) {}

  // Whether a frame has the layers, windows and guides of the one before. Any will do for the first.
  [[nodiscard]] bool suits(const Frame& frame) const;
  // Call it before a frame's targets are run. Unless the frame suits, the shot has been ended.
  void begin(const Frame& frame, bool is_context);

  // Null until one is added for the layer.
  [[nodiscard]] Denoiser* find(const LayerKey& key);
  Denoiser& add(const LayerKey& key, Denoiser denoiser);

  // `job` has the target's images. With a window, the target then waits, and must stay where it is until a
  // later call has written its pixels.
  mf_denoise_result run(const LayerKey& key, Target& target, mf_denoise_job job);
  // Writes all that wait, and starts a new shot. A failure leaves some waiting, and forgets them.
  void end();

 private:
  using Outline = std::vector<std::tuple<LayerKey, Window, mf_content, bool, bool, bool>>;

  struct Stream {
    Denoiser denoiser;
    std::deque<Target*> waiting = {};
    bool is_new_shot = true;
  };

  static Outline outline_of_targets(const Frame& frame);
  static mf_denoise_result run_into_oldest(Stream& stream, mf_denoise_job job, const Target& spare);

  const DenoiseRequest& request_;
  Outline outline_;
  bool is_context_ = false;
  std::map<LayerKey, Stream> streams_;
};

}  // namespace midframe::tool
