#include "image/icc.h"

#include <lcms2.h>

#include <algorithm>
#include <cstring>

namespace midframe::tool {
namespace {

using Profile = std::unique_ptr<void, decltype([](void* profile) { cmsCloseProfile(profile); })>;
using ToneCurve = std::shared_ptr<cmsToneCurve>;
using ColorTransform = std::shared_ptr<void>;

ToneCurve own_curve(cmsToneCurve* curve) {
  if (curve == nullptr) throw std::bad_alloc();
  return {curve, cmsFreeToneCurve};
}

Curve curve_of_tones(const cmsToneCurve* tone_curve) {
  const auto evaluate = [](const ToneCurve& curve) {
    // A table ends at 1, but floats go on. They are left as they are, so that highlights are not clipped.
    const bool is_table =
        cmsIsToneCurveMultisegment(curve.get()) == 0 && cmsGetToneCurveParametricType(curve.get()) == 0;
    return [=](float value) {
      return is_table && value > 1 ? value : cmsEvalToneCurveFloat(curve.get(), value);
    };
  };
  return {evaluate(own_curve(cmsDupToneCurve(tone_curve))),
          evaluate(own_curve(cmsReverseToneCurve(tone_curve)))};
}

Profile make_profile(const Primaries& primaries, Transfer transfer, bool grey) {
  constexpr double kSrgbParameters[] = {2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
  const ToneCurve curve =
      own_curve(transfer == kSrgbTransfer ? cmsBuildParametricToneCurve(nullptr, 4, kSrgbParameters)
                                          : cmsBuildGamma(nullptr, transfer.exponent));
  if (grey) return Profile(cmsCreateGrayProfile(cmsD50_xyY(), curve.get()));
  const auto point = [&](size_t i) { return cmsCIExyY{primaries[2 * i], primaries[2 * i + 1], 1}; };
  const cmsCIExyY white = point(3);
  const cmsCIExyYTRIPLE corners{point(0), point(1), point(2)};
  const std::array curves{curve.get(), curve.get(), curve.get()};
  return Profile(cmsCreateRGBProfile(&white, &corners, curves.data()));
}

Bytes saved(const Profile& profile) {
  cmsUInt32Number size = 0;
  if (!profile || cmsSaveProfileToMem(profile.get(), nullptr, &size) == 0) return {};
  Bytes bytes(size);
  cmsSaveProfileToMem(profile.get(), bytes.data(), &size);
  // Its time of creation would make the same job give different files.
  constexpr size_t kDateOffset = 24;
  constexpr uint8_t kDate[] = {0x07, 0xD0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0};
  std::memcpy(&bytes[kDateOffset], kDate, sizeof(kDate));
  return bytes;
}

Profile open_profile(ByteView bytes, cmsColorSpaceSignature model) {
  Profile profile(bytes.empty() ? nullptr : cmsOpenProfileFromMem(bytes.data(), bytes.size()));
  if (profile && cmsGetColorSpace(profile.get()) != model) profile.reset();
  return profile;
}

// Null where the profile cannot be used.
ColorTransform transform_to_rec709(const Profile& profile, cmsUInt32Number format, Transfer transfer) {
  if (!profile) return nullptr;
  void* transform =
      cmsCreateTransform(profile.get(), format, make_profile(kRec709, transfer, false).get(), TYPE_RGB_FLT,
                         INTENT_RELATIVE_COLORIMETRIC, cmsFLAGS_BLACKPOINTCOMPENSATION | cmsFLAGS_NOCACHE);
  return transform == nullptr ? nullptr : ColorTransform(transform, cmsDeleteTransform);
}

std::optional<IccProfile> read_lookup_tables(const Profile& profile) {
  const ColorTransform transform = transform_to_rec709(profile, TYPE_RGB_FLT, kLinearTransfer);
  if (!transform) return std::nullopt;
  return IccProfile{.tables = [transform](Pixels& pixels) {
    for (size_t i = 0; i < pixels.values.size(); i += pixels.channels)
      cmsDoTransform(transform.get(), &pixels.values[i], &pixels.values[i], 1);
  }};
}

std::optional<IccProfile> read_curves_and_colorants(const Profile& profile, bool grey) {
  IccProfile read;
  for (const cmsTagSignature tag : grey ? std::vector{cmsSigGrayTRCTag}
                                        : std::vector{cmsSigRedTRCTag, cmsSigGreenTRCTag, cmsSigBlueTRCTag}) {
    const auto* curve = static_cast<const cmsToneCurve*>(cmsReadTag(profile.get(), tag));
    if (curve == nullptr || cmsIsToneCurveMonotonic(curve) == 0) return std::nullopt;
    read.curves.push_back(curve_of_tones(curve));
  }
  if (grey) return read;
  int row = 0;
  for (const cmsTagSignature tag : {cmsSigRedColorantTag, cmsSigGreenColorantTag, cmsSigBlueColorantTag}) {
    const auto* primary = static_cast<const cmsCIEXYZ*>(cmsReadTag(profile.get(), tag));
    if (primary == nullptr) return std::nullopt;
    std::ranges::copy(std::array{primary->X, primary->Y, primary->Z}, read.colorants[row++]);
  }
  return read;
}

}  // namespace

std::optional<IccProfile> read_icc(ByteView bytes, bool grey) {
  const Profile profile = open_profile(bytes, grey ? cmsSigGrayData : cmsSigRgbData);
  if (!profile) return std::nullopt;
  const bool has_tables = !grey && cmsIsTag(profile.get(), cmsSigAToB0Tag) != 0;
  return has_tables ? read_lookup_tables(profile) : read_curves_and_colorants(profile, grey);
}

Bytes write_icc(const Primaries& primaries, Transfer transfer, bool grey) {
  return saved(make_profile(primaries, transfer, grey));
}

bool apply_cmyk_icc(ByteView bytes, std::vector<float>& inks, Pixels& srgb) {
  const ColorTransform transform =
      transform_to_rec709(open_profile(bytes, cmsSigCmykData), TYPE_CMYK_FLT, kSrgbTransfer);
  if (!transform) return false;
  for (float& ink : inks) ink *= 100;
  cmsDoTransform(transform.get(), inks.data(), srgb.values.data(), inks.size() / 4);
  return true;
}

void convert_lab(Pixels& pixels) {
  const ColorTransform transform =
      transform_to_rec709(Profile(cmsCreateLab4Profile(nullptr)), TYPE_Lab_FLT, kLinearTransfer);
  if (!transform) throw std::bad_alloc();
  cmsDoTransform(transform.get(), pixels.values.data(), pixels.values.data(), pixels.values.size() / 3);
}

}  // namespace midframe::tool
