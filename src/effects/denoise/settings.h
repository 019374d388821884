// What a denoiser is for. include/midframe/midframe.h explains each choice.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>

#include "base/rect.h"
#include "effects/denoise/transfer.h"
#include "import/checked_model.h"

namespace mf {

enum class Content { kHdr, kLdr, kSrgb, kAlbedo, kAlbedoSrgb, kNormal, kLightmap, kDirectionalLightmap };
enum class GuideNoise { kNoisy, kClean, kPrefilter };
enum class Quality { kHigh, kBalanced, kFast };
enum class Temporal { kOff, kCausal, kWindow };

struct DenoiseSettings {
  Extent extent;
  Content content = Content::kHdr;
  int guide_count = 0;  // Albedo, then normal.
  GuideNoise guide_noise = GuideNoise::kNoisy;
  Quality quality = Quality::kHigh;
  ElementType precision = ElementType::kFloat32;
  bool denoises_alpha = false;
  bool repairs = true;
  uint64_t max_memory_bytes = 0;
  std::shared_ptr<const CheckedModel> model;  // Null for the standard one.
  std::filesystem::path weights_directory;
  Temporal temporal = Temporal::kOff;
  NormalEncoding normal_encoding = NormalEncoding::kSigned;
  int memory_halvings = 0;  // As in a Recipe.
  // The standard files that the host has brought, by name. Others are read from the folder.
  std::map<std::string, std::shared_ptr<const CheckedModel>> given_weights;

  // As in Open Image Denoise, which has neither repair nor temporal denoising.
  [[nodiscard]] bool overflows_halves() const { return !repairs && temporal == Temporal::kOff; }
};

}  // namespace mf
