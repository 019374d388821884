#include "image/color.h"

#include <Imath/ImathMatrix.h>

#include <algorithm>
#include <cmath>

#include "image/icc.h"
#include "support/failure.h"

namespace midframe::tool {
namespace {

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

Imath::M33d diagonal(const Imath::V3d& values) { return {values.x, 0, 0, 0, values.y, 0, 0, 0, values.z}; }

// Bradford's, as in an ICC profile, for rows of XYZ.
Imath::M33d adaptation_to_d50(const Imath::V3d& white) {
  const Imath::M33d to_cones(0.8951, -0.7502, 0.0389, 0.2664, 1.7135, -0.0685, -0.1614, 0.0367, 1.0296);
  const Imath::V3d d50(0.9642, 1, 0.8249);
  return to_cones * diagonal((d50 * to_cones) / (white * to_cones)) * to_cones.inverse();
}

// Each row is a primary in XYZ, adapted to D50 as in an ICC profile.
Imath::M33d colorants_of(const Primaries& primaries) {
  const auto row = [&](size_t i) {
    return Imath::V3d(primaries[2 * i], primaries[2 * i + 1], 1.0 - primaries[2 * i] - primaries[2 * i + 1]);
  };
  const Imath::M33d colorants(row(0).x, row(0).y, row(0).z, row(1).x, row(1).y, row(1).z, row(2).x, row(2).y,
                              row(2).z);
  const Imath::V3d weights = row(3) / row(3).y * colorants.inverse();
  // XYZ is absolute: its white point of equal energy is not what the viewer's eye is adapted to.
  const Primaries& neutral = primaries == kCieXyz ? kRec709 : primaries;
  const Imath::V3d white(neutral[6] / neutral[7], 1, (1 - neutral[6] - neutral[7]) / neutral[7]);
  return diagonal(weights) * colorants * adaptation_to_d50(white);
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

// A profile of lookup tables has no linear light of its own. Its samples are filtered through the usual
// curve, which is undone before the tables are applied.
void set_lookup_tables(ColorSpace& space, const Part& part, const IccProfile& profile) {
  space.to_rec709 = [tables = profile.tables, integers = holds_integers(part)](Pixels& pixels) {
    for (size_t i = 0; integers && i < pixels.values.size(); i += pixels.channels)
      std::transform(&pixels.values[i], &pixels.values[i] + 3, &pixels.values[i], encode_srgb);
    tables(pixels);
  };
}

bool set_curves_and_colorants(ColorSpace& space, const Part& part, const IccProfile& profile) {
  std::vector<Curve> curves = profile.curves;
  for (Curve& curve : curves) curve = {mirrored(curve.decode), mirrored(curve.encode)};
  set_curves(space, part, curves);
  return is_grey(part) || set_colorants(space, profile.colorants);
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
  if (!space.is_hdr && !part.exr_header) space.profile = write_icc(primaries, transfer, is_grey(part));
  return std::make_shared<ColorSpace>(std::move(space));
}

std::shared_ptr<const ColorSpace> color_space_of_profile(const Part& part, ByteView profile) {
  const std::optional<IccProfile> read = read_icc(profile, is_grey(part));
  if (!read) return nullptr;
  ColorSpace space{.profile = {profile.begin(), profile.end()}};
  if (read->tables) {
    set_lookup_tables(space, part, *read);
  } else if (!set_curves_and_colorants(space, part, *read)) {
    return nullptr;
  }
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
  if (source.color && !source.color->unknown_name.empty()) {
    fail("cannot convert from the colour space ", in_quotes(source.color->unknown_name),
         "; keep the input's format, or convert the input first");
  }
  if (source.color && source.color->to_rec709) source.color->to_rec709(pixels);
}

void convert_cmyk(Part& part, ByteView profile) {
  std::vector<float> inks = load_channels(part, {0, 1, 2, 3});
  Pixels pixels{part.window.width, part.window.height, 3, std::vector<float>(3 * part.window.pixel_count())};
  if (!apply_cmyk_icc(profile, inks, pixels)) {
    for (size_t i = 0; i < pixels.values.size(); ++i)
      pixels.values[i] = (1 - inks[i / 3 * 4 + i % 3]) * (1 - inks[i / 3 * 4 + 3]);
  }
  Part rgb = flat_part_of(pixels, 3, part.channels.front().type);
  part.channels.erase(part.channels.begin());
  std::ranges::move(rgb.channels, part.channels.begin());
}

}  // namespace midframe::tool
