#include "denoise/standard_weights.h"

#include <array>

#include "base/error.h"
#include "base/files.h"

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

std::filesystem::path default_weights_directory() {
  const std::string chosen = environment_variable("MIDFRAME_WEIGHTS_DIR");
  if (!chosen.empty()) return path_from_utf8(chosen);
  // Looked up once, in case the library was loaded by a relative path and the host changes folder.
  static const std::filesystem::path prefix = library_directory().parent_path();
  return prefix / "share" / "midframe" / "weights";
}

CheckedModel load_standard_weights(const std::filesystem::path& directory, const std::string& name) {
  const std::filesystem::path path = directory / name;
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) {
    fail(Fault::kIo, to_utf8(path), ": these weights are missing; get them with 'midframe models fetch', or ",
         "name their folder in MIDFRAME_WEIGHTS_DIR");
  }
  return load_model(path);
}

}  // namespace mf
