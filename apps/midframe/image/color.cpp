#include "image/color.h"

#include <Imath/ImathMatrix.h>
#include <lcms2.h>

#include <algorithm>
#include <cmath>

#include "support/failure.h"

namespace midframe::tool {
namespace {

using Profile = std::unique_ptr<void, decltype([](void* profile) { cmsCloseProfile(profile); })>;
using ToneCurve = std::shared_ptr<cmsToneCurve>;
using ColorTransform = std::shared_ptr<void>;

// Profiles round their numbers, and those for sRGB differ among themselves by this much.
constexpr double kMatrixTolerance = 2e-3;
constexpr float kCurveTolerance = 5e-4F;

// ITU-R BT.2100, scaled so that the reference white of BT.2408 is 1.
constexpr float kPqPeak = 10000.0F / 203;
constexpr float kPqM1 = 2610.0F / 16384;
constexpr float kPqM2 = 2523.0F / 32;
constexpr float kPqC1 = 3424.0F / 4096;
constexpr float kPqC2 = 2413.0F / 128;
constexpr float kPqC3 = 2392.0F / 128;
constexpr float kHlgWhite = 0.26496256F;
constexpr float kHlgSystemGamma = 1.2F;  // of the reference display, which has 1000 cd/m2
constexpr float kHlgA = 0.17883277F;
constexpr float kHlgB = 0.28466892F;
constexpr float kHlgC = 0.55991073F;

float decode_pq(float value) {
  const float power = std::pow(value, 1 / kPqM2);
  return kPqPeak * std::pow(std::max(power - kPqC1, 0.0F) / (kPqC2 - kPqC3 * power), 1 / kPqM1);
}

float encode_pq(float light) {
  const float power = std::pow(light / kPqPeak, kPqM1);
  return std::pow((kPqC1 + kPqC2 * power) / (1 + kPqC3 * power), kPqM2);
}

float decode_hlg(float value) {
  return (value <= 0.5F ? value * value / 3 : (std::exp((value - kHlgC) / kHlgA) + kHlgB) / 12) / kHlgWhite;
}

float encode_hlg(float light) {
  const float scene = light * kHlgWhite;
  return scene <= 1.0F / 12 ? std::sqrt(3 * scene) : kHlgA * std::log(12 * scene - kHlgB) + kHlgC;
}

// Curves are defined from 0 up. Float files also hold negative and broken values, which must stay so.
std::function<float(float)> mirrored(std::function<float(float)> function) {
  return [function = std::move(function)](float value) {
    return std::isfinite(value) ? std::copysign(function(std::abs(value)), value) : value;
  };
}

Curve curve_of(Transfer transfer) {
  switch (transfer.kind) {
    case Transfer::Kind::kSrgb: return {mirrored(decode_srgb), mirrored(encode_srgb)};
    case Transfer::Kind::kPq: return {mirrored(decode_pq), mirrored(encode_pq)};
    case Transfer::Kind::kHlg: return {mirrored(decode_hlg), mirrored(encode_hlg)};
    case Transfer::Kind::kPower: break;
  }
  return {mirrored([=](float value) { return std::pow(value, transfer.exponent); }),
          mirrored([=](float light) { return std::pow(light, 1 / transfer.exponent); })};
}

ToneCurve own_curve(cmsToneCurve* curve) {
  if (curve == nullptr) throw std::bad_alloc();
  return {curve, cmsFreeToneCurve};
}

Curve curve_of(const cmsToneCurve* tone_curve) {
  const auto evaluate = [](const ToneCurve& curve) {
    // A table ends at 1, but floats go on. They are left as they are, so that highlights are not clipped.
    const bool is_table =
        cmsIsToneCurveMultisegment(curve.get()) == 0 && cmsGetToneCurveParametricType(curve.get()) == 0;
    return mirrored([=](float value) {
      return is_table && value > 1 ? value : cmsEvalToneCurveFloat(curve.get(), value);
    });
  };
  return {evaluate(own_curve(cmsDupToneCurve(tone_curve))),
          evaluate(own_curve(cmsReverseToneCurve(tone_curve)))};
}

bool holds_integers(const Part& part) { return is_normalised(part.channels.front().type); }

bool is_grey(const Part& part) { return part.channels.front().name == "Y" && !part.exr_header; }

void set_curves(ColorSpace& space, const Part& part, const std::vector<Curve>& curves) {
  for (const Curve& curve : curves) {
    for (int code = 0; code < 256; ++code) {
      const float value = static_cast<float>(code) / 255;
      if (std::abs(curve.decode(value) - (holds_integers(part) ? decode_srgb(value) : value)) >
          kCurveTolerance) {
        space.curves = curves;
        space.curves.resize(3, curves.front());
        return;
      }
    }
  }
}

// Each row is a primary in XYZ, adapted to D50 as in an ICC profile.
Imath::M33d colorants_of(const Primaries& primaries) {
  const auto row = [&](size_t i) {
    return Imath::V3d(primaries[2 * i], primaries[2 * i + 1], 1.0 - primaries[2 * i] - primaries[2 * i + 1]);
  };
  Imath::M33d colorants(row(0).x, row(0).y, row(0).z, row(1).x, row(1).y, row(1).z, row(2).x, row(2).y,
                        row(2).z);
  const Imath::V3d weights = row(3) / row(3).y * colorants.inverse();
  // XYZ is absolute: its white point of equal energy is not what the viewer's eye is adapted to.
  const Primaries& neutral = primaries == kCieXyz ? kRec709 : primaries;
  const cmsCIEXYZ white{neutral[6] / neutral[7], 1, (1 - neutral[6] - neutral[7]) / neutral[7]};
  for (int i = 0; i < 3; ++i) {
    const Imath::V3d primary = row(i) * weights[i];
    const cmsCIEXYZ unadapted{primary.x, primary.y, primary.z};
    cmsCIEXYZ adapted{};
    cmsAdaptToIlluminant(&adapted, &white, cmsD50_XYZ(), &unadapted);
    std::ranges::copy(std::array{adapted.X, adapted.Y, adapted.Z}, colorants[i]);
  }
  return colorants;
}

// Returns whether the primaries span a space.
bool set_colorants(ColorSpace& space, const Imath::M33d& colorants) {
  if (!std::isnormal(colorants.determinant()) || std::abs(colorants.determinant()) < 1e-4) return false;
  const Imath::M33d matrix = colorants * colorants_of(kRec709).inverse();
  if (matrix.equalWithAbsError({}, kMatrixTolerance)) return true;
  space.to_rec709 = [matrix](Pixels& pixels) {
    for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
      float* pixel = &pixels.values[i];
      const Imath::V3d light = Imath::V3d(pixel[0], pixel[1], pixel[2]) * matrix;
      for (int c = 0; c < 3; ++c) pixel[c] = static_cast<float>(light[c]);
    }
  };
  return true;
}

// HLG holds the scene's light. A display raises its luminance to a power, and keeps its hues.
void add_hlg_display(ColorSpace& space) {
  space.to_rec709 = [change_primaries = space.to_rec709](Pixels& pixels) {
    if (change_primaries) change_primaries(pixels);
    for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
      const std::span<float> rgb(&pixels.values[i], 3);
      const float luminance = std::max(0.2126F * rgb[0] + 0.7152F * rgb[1] + 0.0722F * rgb[2], 0.0F);
      const float gain = std::pow(luminance, kHlgSystemGamma - 1);
      for (float& value : rgb) value *= gain;
    }
  };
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

// A profile of lookup tables has no linear light of its own. Its samples are filtered through the usual
// curve, which is undone before the tables are applied.
bool set_lookup_tables(ColorSpace& space, const Part& part, const Profile& profile) {
  const ColorTransform transform = transform_to_rec709(profile, TYPE_RGB_FLT, kLinearTransfer);
  if (!transform) return false;
  space.to_rec709 = [transform, integers = holds_integers(part)](Pixels& pixels) {
    for (size_t i = 0; i < pixels.values.size(); i += pixels.channels) {
      float* pixel = &pixels.values[i];
      if (integers) std::transform(pixel, pixel + 3, pixel, encode_srgb);
      cmsDoTransform(transform.get(), pixel, pixel, 1);
    }
  };
  return true;
}

bool set_curves_and_colorants(ColorSpace& space, const Part& part, const Profile& profile) {
  std::vector<Curve> curves;
  for (const cmsTagSignature tag : is_grey(part)
                                       ? std::vector{cmsSigGrayTRCTag}
                                       : std::vector{cmsSigRedTRCTag, cmsSigGreenTRCTag, cmsSigBlueTRCTag}) {
    const auto* curve = static_cast<const cmsToneCurve*>(cmsReadTag(profile.get(), tag));
    if (curve == nullptr || cmsIsToneCurveMonotonic(curve) == 0) return false;
    curves.push_back(curve_of(curve));
  }
  set_curves(space, part, curves);
  if (is_grey(part)) return true;
  Imath::M33d colorants;
  int row = 0;
  for (const cmsTagSignature tag : {cmsSigRedColorantTag, cmsSigGreenColorantTag, cmsSigBlueColorantTag}) {
    const auto* primary = static_cast<const cmsCIEXYZ*>(cmsReadTag(profile.get(), tag));
    if (primary == nullptr) return false;
    std::ranges::copy(std::array{primary->X, primary->Y, primary->Z}, colorants[row++]);
  }
  return set_colorants(space, colorants);
}

}  // namespace

float decode_srgb(float value) {
  return value <= 0.04045F ? value / 12.92F : std::pow((value + 0.055F) / 1.055F, 2.4F);
}

float encode_srgb(float light) {
  return light <= 0.0031308F ? 12.92F * light : 1.055F * std::pow(light, 1 / 2.4F) - 0.055F;
}

std::shared_ptr<const ColorSpace> color_space_of(const Part& part, const Primaries& primaries,
                                                 Transfer transfer) {
  ColorSpace space{.primaries = primaries,
                   .is_hdr = transfer.kind == Transfer::Kind::kPq || transfer.kind == Transfer::Kind::kHlg};
  // Writers round the thirds.
  if (std::ranges::equal(primaries, kCieXyz,
                         [](float a, float b) { return std::abs(a - b) < kMatrixTolerance; }))
    space.primaries = kCieXyz;
  if (!is_grey(part) && !set_colorants(space, colorants_of(*space.primaries))) return nullptr;
  set_curves(space, part, {curve_of(transfer)});
  if (transfer.kind == Transfer::Kind::kHlg) add_hlg_display(space);
  if (!space.is_hdr && !part.exr_header)
    space.profile = saved(make_profile(primaries, transfer, is_grey(part)));
  return std::make_shared<ColorSpace>(std::move(space));
}

std::shared_ptr<const ColorSpace> color_space_of_profile(const Part& part, ByteView profile) {
  const Profile opened = open_profile(profile, is_grey(part) ? cmsSigGrayData : cmsSigRgbData);
  if (!opened) return nullptr;
  ColorSpace space{.profile = {profile.begin(), profile.end()}};
  const bool has_tables = !is_grey(part) && cmsIsTag(opened.get(), cmsSigAToB0Tag) != 0;
  if (!(has_tables ? set_lookup_tables : set_curves_and_colorants)(space, part, opened)) return nullptr;
  return std::make_shared<ColorSpace>(std::move(space));
}

std::shared_ptr<const ColorSpace> color_space_of_codes(const Part& part, int primaries, int transfer) {
  using Kind = Transfer::Kind;
  constexpr Primaries kSmpteC{0.630F, 0.340F, 0.310F, 0.595F, 0.155F, 0.070F, 0.3127F, 0.3290F};
  constexpr std::pair<int, Primaries> kPrimaries[] = {
      {1, kRec709},
      {5, {0.64F, 0.33F, 0.29F, 0.60F, 0.15F, 0.06F, 0.3127F, 0.3290F}},
      {6, kSmpteC},
      {7, kSmpteC},
      {9, kRec2020},
      {10, kCieXyz},
      {11, {0.680F, 0.320F, 0.265F, 0.690F, 0.150F, 0.060F, 0.314F, 0.351F}},
      {12, kDisplayP3}};
  // Video is shown through BT.1886, whatever the camera's curve was.
  constexpr Transfer kVideo{Kind::kPower, 2.4F};
  constexpr std::pair<int, Transfer> kTransfers[] = {{1, kVideo},
                                                     {4, {Kind::kPower, 2.2F}},
                                                     {5, {Kind::kPower, 2.8F}},
                                                     {6, kVideo},
                                                     {8, kLinearTransfer},
                                                     {13, kSrgbTransfer},
                                                     {14, kVideo},
                                                     {15, kVideo},
                                                     {16, {Kind::kPq}},
                                                     {17, {Kind::kPower, 2.6F}},
                                                     {18, {Kind::kHlg}}};
  for (const auto& [primaries_code, known_primaries] : kPrimaries) {
    for (const auto& [transfer_code, known_transfer] : kTransfers) {
      if (primaries_code == primaries && transfer_code == transfer)
        return color_space_of(part, known_primaries, known_transfer);
    }
  }
  return nullptr;
}

std::shared_ptr<const ColorSpace> with_narrow_range(const Part& part,
                                                    const std::shared_ptr<const ColorSpace>& full) {
  const float step = part.channels.front().type == SampleType::kUint8 ? 1.0F / 255 : 256.0F / 65535;
  const float black = 16 * step;
  const float span = 219 * step;
  ColorSpace space = full ? *full : ColorSpace();
  const Curve curve = space.curves.empty() ? curve_of(kSrgbTransfer) : space.curves.front();
  space.curves.assign(3, {[=](float value) { return curve.decode((value - black) / span); },
                          [=](float light) { return black + span * curve.encode(light); }});
  space.profile.clear();
  return std::make_shared<ColorSpace>(std::move(space));
}

bool is_linear_or_hdr(const ColorSpace& space) {
  return space.is_hdr ||
         (!space.curves.empty() && std::abs(space.curves.front().decode(0.5F) - 0.5F) < kCurveTolerance);
}

void convert_to_rec709(Pixels& pixels, const Part& source) {
  if (source.color && source.color->to_rec709) source.color->to_rec709(pixels);
}

void convert_cmyk(Part& part, ByteView profile) {
  std::vector<float> inks = load_channels(part, {0, 1, 2, 3});
  Pixels pixels{part.window.width, part.window.height, 3, std::vector<float>(3 * part.window.pixel_count())};
  if (const ColorTransform transform =
          transform_to_rec709(open_profile(profile, cmsSigCmykData), TYPE_CMYK_FLT, kSrgbTransfer)) {
    for (float& ink : inks) ink *= 100;
    cmsDoTransform(transform.get(), inks.data(), pixels.values.data(), part.window.pixel_count());
  } else {
    for (size_t i = 0; i < pixels.values.size(); ++i)
      pixels.values[i] = (1 - inks[i / 3 * 4 + i % 3]) * (1 - inks[i / 3 * 4 + 3]);
  }
  Image rgb{.parts = {make_flat_part(part.window, 3, part.channels.front().type)}};
  store_pixels(pixels, IntegerCoding::kPlain, list_layers(rgb).front(), rgb);
  part.channels.erase(part.channels.begin());
  std::ranges::move(rgb.parts.front().channels, part.channels.begin());
}

}  // namespace midframe::tool
