#include "image/color_tags.h"

#include <cmath>

namespace midframe::tool {
namespace {

// A colour interop ID, as Blender 5 writes it, is such as "lin_ap1_scene".
constexpr std::pair<std::string_view, Transfer> kInteropTransfers[] = {
    {"lin", kLinearTransfer},    {"srgb", kSrgbTransfer},     {"g18", {.exponent = 1.8F}},
    {"g22", {.exponent = 2.2F}}, {"g24", {.exponent = 2.4F}}, {"g26", {.exponent = 2.6F}}};
constexpr std::pair<std::string_view, Primaries> kInteropPrimaries[] = {
    {"adobergb", {0.64F, 0.33F, 0.21F, 0.71F, 0.15F, 0.06F, 0.3127F, 0.3290F}},
    {"ap0", {0.7347F, 0.2653F, 0, 1, 0.0001F, -0.0770F, 0.32168F, 0.33767F}},
    {"ap1", {0.713F, 0.293F, 0.165F, 0.830F, 0.128F, 0.044F, 0.32168F, 0.33767F}},
    {"ciexyzd65", kCieXyz},
    {"p3d65", kDisplayP3},
    {"rec2020", kRec2020},
    {"rec709", kRec709}};

// From the configurations of ACES and Maya.
constexpr std::pair<std::string_view, std::string_view> kNamedSpaces[] = {
    {"ACEScg", "lin_ap1_scene"},
    {"ACES2065-1", "lin_ap0_scene"},
    {"Linear P3-D65", "lin_p3d65_scene"},
    {"Linear Rec.2020", "lin_rec2020_scene"},
    {"scene-linear DCI-P3 D65", "lin_p3d65_scene"},
    {"scene-linear Rec.2020", "lin_rec2020_scene"}};

std::string_view interop_id_of(const ExrColorTags& tags) {
  if (!tags.interop_id.empty() || tags.chromaticities) return tags.interop_id;
  for (const auto& [name, id] : kNamedSpaces) {
    // Older configurations put a family first, as in "ACES - ACEScg".
    if (tags.arnold_name.ends_with(name)) return id;
  }
  return {};
}

float png_number(ByteView body, size_t index) {
  constexpr float kOne = 100000;
  return static_cast<float>(read_big_endian(body.subspan(4 * index, 4))) / kOne;
}

}  // namespace

std::shared_ptr<const ColorSpace> exr_color_space(const Part& part, const ExrColorTags& own,
                                                  const ExrColorTags& first) {
  for (const ExrColorTags& tags : {own, first}) {
    const std::string_view id = interop_id_of(tags);
    if (id == "data") return nullptr;
    for (const auto& [curve, transfer] : kInteropTransfers) {
      for (const auto& [gamut, primaries] : kInteropPrimaries) {
        if (id.starts_with(std::string(curve) + '_' + std::string(gamut) + '_'))
          return color_space_of(part, primaries, transfer);
      }
    }
    if (tags.chromaticities) return color_space_of(part, *tags.chromaticities, kLinearTransfer);
  }
  return nullptr;
}

std::shared_ptr<const ColorSpace> png_color_space(const Part& part, const PngColorTags& tags) {
  if (const ByteView codes = tags.codes; codes.size() == 4) {
    auto space = color_space_of_codes(part, std::to_integer<int>(codes[0]), std::to_integer<int>(codes[1]));
    if (codes[3] == std::byte{0}) return with_narrow_range(part, space);
    if (space) return space;
  }
  if (auto space = color_space_of_profile(part, tags.profile)) return space;
  if (tags.says_srgb) return nullptr;

  Primaries primaries = kRec709;
  for (size_t i = 0; tags.chromaticities.size() == 4 * primaries.size() && i < primaries.size(); ++i)
    primaries[i] =
        png_number(tags.chromaticities, (i + 2) % primaries.size());  // The chunk begins with white.
  const float gamma = tags.gamma.size() == 4 ? png_number(tags.gamma, 0) : 0;
  // The specification has writers of sRGB state a gamma of 1/2.2, and many state nothing else.
  const bool is_srgb = gamma == 0 || std::abs(gamma * 2.2F - 1) < 0.005F;
  if (is_srgb && primaries == kRec709) return nullptr;
  const Transfer transfer = is_srgb ? kSrgbTransfer : Transfer{.exponent = 1 / gamma};
  auto space = color_space_of(part, primaries, transfer);
  return space ? space : color_space_of(part, kRec709, transfer);
}

}  // namespace midframe::tool
