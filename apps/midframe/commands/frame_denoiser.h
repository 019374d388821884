// Denoises the layers of frame after frame, and keeps its denoisers for as long as the frames are alike.
#pragma once

#include <map>
#include <tuple>

#include "commands/denoise.h"
#include "commands/model_file.h"
#include "commands/shot_denoiser.h"

namespace midframe::tool {

class FrameDenoiser {
 public:
  explicit FrameDenoiser(const DenoiseRequest& request);

  [[nodiscard]] mf_device_info device_info() const { return device_.info(); }
  // The most that the weights take.
  [[nodiscard]] mf_guides guides_taken() const { return model_guides_; }

  // In place. Failures name `file`; `label` goes beside the progress bar. Targets that have motion are a
  // frame of shot(), and may be left waiting.
  std::vector<LayerReport> denoise(Frame& frame, const std::string& file, const std::string& label);
  [[nodiscard]] ShotDenoiser& shot() { return shot_; }

  // Whether a layer has light in this frame, but no exposure to hold yet.
  [[nodiscard]] bool lacks_exposure(const Frame& frame) const;
  // Takes the exposures that a frame would set, although it is not to be written.
  void hold_exposure(Frame frame, const std::string& file);

 private:
  // From the first frame in which a layer has light, until one is far brighter.
  struct HeldExposure {
    float scale = 0;
    double light_level = 0;  // of that frame
  };

  [[nodiscard]] bool would_set_exposure(const Target& target, const Image& image) const;
  void check_guides(Frame& frame, const std::string& file) const;
  Denoiser make_denoiser(mf_denoiser_options options, const Pixels& pixels);
  Denoiser& denoiser_for(const mf_denoiser_options& options, const Pixels& pixels);
  Denoiser& shot_denoiser_for(mf_denoiser_options options, const Pixels& pixels, const LayerKey& key);
  void prefilter(Guide& guide, mf_content content, const std::string& label);
  LayerReport denoise_layer(Target& target, const Image& image, const std::string& label);

  const DenoiseRequest& request_;
  std::optional<ModelFile> model_;
  mf_guides model_guides_;
  Device device_;
  Size size_ = {};  // of every denoiser below
  std::map<std::tuple<mf_content, mf_guides, mf_guide_noise, mf_alpha>, Denoiser> denoisers_;
  ShotDenoiser shot_;
  bool has_warned_of_memory_ = false;
  std::map<LayerKey, HeldExposure> held_exposures_;
};

}  // namespace midframe::tool
