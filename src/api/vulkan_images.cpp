#include "api/vulkan_images.h"

#include "api/boundary.h"
#include "api/images.h"

namespace mf::api {
namespace {

enum class Texels { kFloats, kHalves, kSmallFloats, kOther, kOnlyRead };

struct ImageFormat {
  VkFormat format;
  int channels;
  Texels texels;
};

// clang-format off
#define MF_ONE_TO_FOUR(bits, kind, texels) \
  {VK_FORMAT_R##bits##_##kind, 1, texels}, {VK_FORMAT_R##bits##G##bits##_##kind, 2, texels}, \
  {VK_FORMAT_R##bits##G##bits##B##bits##_##kind, 3, texels}, {VK_FORMAT_R##bits##G##bits##B##bits##A##bits##_##kind, 4, texels}
constexpr ImageFormat kImageFormats[] = {
    MF_ONE_TO_FOUR(32, SFLOAT, Texels::kFloats), MF_ONE_TO_FOUR(16, SFLOAT, Texels::kHalves),
    MF_ONE_TO_FOUR(16, UNORM, Texels::kOther), MF_ONE_TO_FOUR(16, SNORM, Texels::kOther),
    MF_ONE_TO_FOUR(8, UNORM, Texels::kOther), MF_ONE_TO_FOUR(8, SNORM, Texels::kOther),
    MF_ONE_TO_FOUR(8, SRGB, Texels::kOnlyRead),
    {VK_FORMAT_B10G11R11_UFLOAT_PACK32, 3, Texels::kSmallFloats}, {VK_FORMAT_E5B9G9R9_UFLOAT_PACK32, 3, Texels::kOnlyRead},
    {VK_FORMAT_B8G8R8A8_UNORM, 4, Texels::kOther}, {VK_FORMAT_B8G8R8A8_SRGB, 4, Texels::kOnlyRead},
    {VK_FORMAT_A8B8G8R8_UNORM_PACK32, 4, Texels::kOther}, {VK_FORMAT_A8B8G8R8_SNORM_PACK32, 4, Texels::kOther},
    {VK_FORMAT_A8B8G8R8_SRGB_PACK32, 4, Texels::kOnlyRead},
    {VK_FORMAT_A2B10G10R10_UNORM_PACK32, 4, Texels::kOther}, {VK_FORMAT_A2R10G10B10_UNORM_PACK32, 4, Texels::kOther},
    {VK_FORMAT_D16_UNORM, 1, Texels::kOnlyRead}, {VK_FORMAT_X8_D24_UNORM_PACK32, 1, Texels::kOnlyRead},
    {VK_FORMAT_D32_SFLOAT, 1, Texels::kOnlyRead}, {VK_FORMAT_D16_UNORM_S8_UINT, 1, Texels::kOnlyRead},
    {VK_FORMAT_D24_UNORM_S8_UINT, 1, Texels::kOnlyRead}, {VK_FORMAT_D32_SFLOAT_S8_UINT, 1, Texels::kOnlyRead}};
#undef MF_ONE_TO_FOUR
// clang-format on

const ImageFormat& find_format(const mf_vulkan_image& given, bool is_output) {
  const auto* format = std::ranges::find(kImageFormats, given.format, &ImageFormat::format);
  const int number = given.format;
  if (format == std::end(kImageFormats))
    fail(Fault::kUnsupported, "its VkFormat ", number,
         " is none of the float, normalised and depth formats that Midframe has");
  if (given.buffer != VK_NULL_HANDLE && format->texels != Texels::kFloats &&
      format->texels != Texels::kHalves)
    fail(Fault::kUnsupported, "its VkFormat is ", number, ", but a buffer holds 16-bit or 32-bit floats");
  if (is_output && format->texels == Texels::kOnlyRead)
    fail(Fault::kUnsupported, "its VkFormat ", number,
         " cannot be written by a shader; for sRGB, give a UNORM view");
  return *format;
}

Image checked_image(const mf_vulkan_image& given, bool is_output) {
  if ((given.view == VK_NULL_HANDLE) == (given.buffer == VK_NULL_HANDLE))
    fail(Fault::kInvalidArgument, "exactly one of view and buffer must be set");
  check_size({given.width, given.height});
  check_corner(given.x, given.y);
  const ImageFormat& format = find_format(given, is_output);
  Image image{.extent = {given.width, given.height},
              .channels = format.channels,
              .type = format.texels == Texels::kHalves ? ElementType::kFloat16 : ElementType::kFloat32};
  if (given.buffer != VK_NULL_HANDLE) {
    place_in_host_buffer(image, reinterpret_cast<uint64_t>(given.buffer),
                         {given.offset, given.x, given.y, given.pixel_stride, given.row_stride});
    return image;
  }
  const bool has_layout = given.layout != VK_IMAGE_LAYOUT_UNDEFINED;
  if (is_output && has_layout && given.layout != VK_IMAGE_LAYOUT_GENERAL)
    fail(Fault::kInvalidArgument, "an output must be in VK_IMAGE_LAYOUT_GENERAL");
  image.external = {.handle = reinterpret_cast<uint64_t>(given.view),
                    .is_texture = true,
                    .has_small_floats = format.texels == Texels::kSmallFloats,
                    .x = given.x,
                    .y = given.y,
                    .layout = has_layout ? given.layout : VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL};
  return image;
}

}  // namespace

Image read_vulkan_image(const mf_vulkan_image* image, const char* name, bool is_output) {
  const mf_vulkan_image given = read_struct(image, name);
  try {
    return checked_image(given, is_output);
  } catch (const Error& error) {
    fail(error.fault(), "the ", name, " image: ", error.what());
  }
}

}  // namespace mf::api
