#include "image/color_tags.h"

#include <algorithm>
#include <cmath>

#include "image/pass_names.h"
#include "support/text.h"

namespace midframe::tool {
namespace {

// A colour interop ID, as Blender 5 writes it, is such as "lin_ap1_scene".
constexpr std::pair<std::string_view, Transfer> kInteropTransfers[] = {
    {"lin", kLinearTransfer},    {"srgb", kSrgbTransfer},     {"g18", {.exponent = 1.8F}},
    {"g22", {.exponent = 2.2F}}, {"g24", {.exponent = 2.4F}}, {"g26", {.exponent = 2.6F}}};
constexpr std::pair<std::string_view, Primaries> kInteropPrimaries[] = {
    {"adobergb", kAdobeRgb},
    {"ap0", {0.7347F, 0.2653F, 0, 1, 0.0001F, -0.0770F, 0.32168F, 0.33767F}},
    {"ap1", {0.713F, 0.293F, 0.165F, 0.830F, 0.128F, 0.044F, 0.32168F, 0.33767F}},
    {"ciexyzd65", kCieXyz},
    {"p3d65", kDisplayP3},
    {"rec2020", kRec2020},
    {"rec709", kRec709}};

// How simplified names end in the configurations of ACES and Maya. A family may come first, as in
// "ACES - ACEScg".
constexpr std::pair<std::string_view, std::string_view> kNamedSpaces[] = {{"acescg", "lin_ap1"},
                                                                          {"aces20651", "lin_ap0"},
                                                                          {"linearadobergb", "lin_adobergb"},
                                                                          {"linearp3d65", "lin_p3d65"},
                                                                          {"lineardcip3d65", "lin_p3d65"},
                                                                          {"linearrec.2020", "lin_rec2020"},
                                                                          {"linearrec.709", "lin_rec709"},
                                                                          {"linearrec.709srgb", "lin_rec709"},
                                                                          {"linearrec709/srgb", "lin_rec709"},
                                                                          {"linearsrgb", "lin_rec709"},
                                                                          {"linsrgb", "lin_rec709"}};
// A file with one of these says no more than an untagged one.
constexpr std::string_view kVagueSpaces[] = {"",    "data",        "linear",  "noncolor",
                                             "raw", "scenelinear", "unknown", "utilityraw"};

bool is_vague(std::string_view name) { return std::ranges::count(kVagueSpaces, simplified(name)) > 0; }

std::shared_ptr<const ColorSpace> unknown_space(std::string name) {
  return std::make_shared<ColorSpace>(ColorSpace{.unknown_name = std::move(name)});
}

// Without a namespace such as "ocio:", and with an underscore after every word.
std::string interop_id_of(std::string_view name) {
  const std::string simple = simplified(name);
  for (const auto& [ending, id] : kNamedSpaces) {
    if (simple.ends_with(ending)) return std::string(id) + '_';
  }
  return lower_case(name.substr(name.rfind(':') + 1)) + '_';
}

std::shared_ptr<const ColorSpace> space_named(const Part& part, const std::string& name,
                                              const std::optional<Primaries>& chromaticities) {
  const std::string id = interop_id_of(name);
  for (const auto& [curve, transfer] : kInteropTransfers) {
    if (!id.starts_with(std::string(curve) + '_')) continue;
    for (const auto& [gamut, primaries] : kInteropPrimaries) {
      if (id.substr(curve.size() + 1).starts_with(std::string(gamut) + '_'))
        return color_space_of(part, primaries, transfer);
    }
    if (chromaticities) return color_space_of(part, *chromaticities, transfer);
  }
  return unknown_space(name);
}

float png_number(ByteView body, size_t index) {
  constexpr float kOne = 100000;
  return static_cast<float>(read_big_endian(body.subspan(4 * index, 4))) / kOne;
}

}  // namespace

std::shared_ptr<const ColorSpace> exr_color_space(const Part& part, const ExrColorTags& own,
                                                  const ExrColorTags& first) {
  for (const ExrColorTags& tags : {own, first}) {
    if (tags.interop_id == "data") return nullptr;
    if (!is_vague(tags.interop_id)) return space_named(part, tags.interop_id, tags.chromaticities);
    if (tags.chromaticities) return color_space_of(part, *tags.chromaticities, kLinearTransfer);
    if (!is_vague(tags.ocio_name)) return space_named(part, tags.ocio_name, std::nullopt);
  }
  return nullptr;
}

std::shared_ptr<const ColorSpace> png_color_space(const Part& part, const PngColorTags& tags) {
  if (const ByteView codes = tags.codes; codes.size() == 4) {
    constexpr int kUnspecified = 2;
    const int primaries = std::to_integer<int>(codes[0]);
    const int transfer = std::to_integer<int>(codes[1]);
    auto space = color_space_of_codes(part, primaries, transfer);
    const bool has_fallback =
        !tags.profile.empty() || tags.says_srgb || !tags.chromaticities.empty() || !tags.gamma.empty();
    if (!space && !has_fallback && primaries != kUnspecified && transfer != kUnspecified)
      space = unknown_space(text("cICP ", primaries, '/', transfer));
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
