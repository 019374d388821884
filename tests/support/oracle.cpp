#include "support/oracle.h"

#include <OpenImageDenoise/oidn.hpp>

namespace mf::test {
namespace {

oidn::DeviceRef& oidn_device() {
  static auto& device = *new oidn::DeviceRef([] {
    oidn::DeviceRef created = oidn::newDevice(oidn::DeviceType::CPU);
    created.set("setAffinity", false);
    created.commit();
    return created;
  }());
  return device;
}

const char* main_image_name(mf_content content) {
  if (content == MF_CONTENT_ALBEDO || content == MF_CONTENT_ALBEDO_SRGB) return "albedo";
  return content == MF_CONTENT_NORMAL ? "normal" : "color";
}

}  // namespace

Picture denoise_with_oidn(const Render& render, const mf_denoiser_options& options, float scale) {
  Render inputs = render;
  if (options.guide_noise == MF_GUIDE_PREFILTER) {
    inputs.albedo =
        denoise_with_oidn({render.albedo}, {.content = MF_CONTENT_ALBEDO, .quality = options.quality});
    inputs.normal =
        denoise_with_oidn({render.normal}, {.content = MF_CONTENT_NORMAL, .quality = options.quality});
  }
  const mf_content content = options.content;
  const bool is_lightmap = content == MF_CONTENT_LIGHTMAP || content == MF_CONTENT_LIGHTMAP_DIRECTIONAL;
  oidn::FilterRef filter = oidn_device().newFilter(is_lightmap ? "RTLightmap" : "RT");
  auto set_image = [&](const char* name, Picture& picture) {
    const auto format =
        static_cast<oidn::Format>(static_cast<int>(oidn::Format::Float) + picture.channels - 1);
    filter.setImage(name, picture.values.data(), format, picture.width, picture.height);
  };
  Picture result = render.colour;
  set_image(main_image_name(content), inputs.colour);
  set_image("output", result);
  if (options.guides != MF_GUIDES_NONE) set_image("albedo", inputs.albedo);
  if (options.guides == MF_GUIDES_ALBEDO_NORMAL) set_image("normal", inputs.normal);
  if (is_lightmap) {
    filter.set("directional", content == MF_CONTENT_LIGHTMAP_DIRECTIONAL);
  } else {
    filter.set("hdr", content == MF_CONTENT_HDR);
    filter.set("srgb", content == MF_CONTENT_SRGB || content == MF_CONTENT_ALBEDO_SRGB);
    filter.set("cleanAux", options.guide_noise != MF_GUIDE_NOISY);
  }
  constexpr oidn::Quality kQualities[] = {oidn::Quality::High, oidn::Quality::Balanced, oidn::Quality::Fast};
  filter.set("quality", kQualities[options.quality]);
  if (scale != 0) filter.set("inputScale", scale);
  filter.commit();
  filter.execute();
  const char* message = "";
  EXPECT_EQ(oidn_device().getError(message), oidn::Error::None) << message;
  return result;
}

}  // namespace mf::test
