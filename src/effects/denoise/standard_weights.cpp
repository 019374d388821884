#include "effects/denoise/standard_weights.h"

#include <array>

namespace mf {

std::string standard_weights_name(Content content, int guide_count, bool guides_are_clean, Quality quality) {
  const char* large = quality == Quality::kHigh ? "_large" : "";
  switch (content) {
    case Content::kAlbedo:
    case Content::kAlbedoSrgb: return text("rt_alb", large, ".tza");
    case Content::kNormal: return text("rt_nrm", large, ".tza");
    case Content::kLightmap: return "rtlightmap_hdr.tza";
    case Content::kDirectionalLightmap: return "rtlightmap_dir.tza";
    case Content::kHdr:
    case Content::kLdr:
    case Content::kSrgb: break;
  }
  const bool is_hdr = content == Content::kHdr;
  const bool is_clean = guides_are_clean && guide_count == 2;
  const char* guides = is_clean ? "_calb_cnrm" : std::array{"", "_alb", "_alb_nrm"}.at(guide_count);
  const char* size = quality == Quality::kFast ? "_small" : (is_hdr && is_clean ? large : "");
  return text(is_hdr ? "rt_hdr" : "rt_ldr", guides, size, ".tza");
}

}  // namespace mf
