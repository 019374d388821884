#include "api/webgpu_images.h"

#include "api/boundary.h"
#include "api/images.h"
#include "backends/gpu/webgpu/open_device.h"
#include "backends/gpu/webgpu/textures.h"

namespace mf::api {
namespace {

struct TextureFormat {
  WGPUTextureFormat format;
  int channels;
};

// clang-format off
#define MF_ONE_TO_FOUR(kind) {WGPUTextureFormat_R##kind, 1}, {WGPUTextureFormat_RG##kind, 2}, {WGPUTextureFormat_RGBA##kind, 4}
constexpr TextureFormat kTextureFormats[] = {
    MF_ONE_TO_FOUR(32Float), MF_ONE_TO_FOUR(16Float), MF_ONE_TO_FOUR(8Unorm), MF_ONE_TO_FOUR(8Snorm),
    {WGPUTextureFormat_RGBA8UnormSrgb, 4}, {WGPUTextureFormat_BGRA8Unorm, 4}, {WGPUTextureFormat_BGRA8UnormSrgb, 4},
    {WGPUTextureFormat_RGB10A2Unorm, 4}, {WGPUTextureFormat_RG11B10Ufloat, 3}, {WGPUTextureFormat_RGB9E5Ufloat, 3},
    {WGPUTextureFormat_Depth16Unorm, 1}, {WGPUTextureFormat_Depth24Plus, 1}, {WGPUTextureFormat_Depth32Float, 1},
    {WGPUTextureFormat_Depth24PlusStencil8, 1}, {WGPUTextureFormat_Depth32FloatStencil8, 1}};
#undef MF_ONE_TO_FOUR
// clang-format on

const TextureFormat& find_format(const webgpu::Functions& wgpu, WGPUTexture texture, bool is_output) {
  const WGPUTextureFormat given = wgpu.wgpuTextureGetFormat(texture);
  if (is_output && std::ranges::count(webgpu::kOutputFormats, given, &webgpu::OutputFormat::format) == 0)
    fail(Fault::kUnsupported, "its format must be rgba16float, rgba32float, rgba8unorm or r32float");
  const auto* format = std::ranges::find(kTextureFormats, given, &TextureFormat::format);
  if (format == std::end(kTextureFormats))
    fail(Fault::kUnsupported,
         "its format is none of the float, normalised and depth formats that Midframe has");
  return *format;
}

void check_texture(const webgpu::Functions& wgpu, const mf_webgpu_image& given, bool is_output) {
  if (wgpu.wgpuTextureGetDimension(given.texture) != WGPUTextureDimension_2D ||
      wgpu.wgpuTextureGetSampleCount(given.texture) != 1)
    fail(Fault::kUnsupported, "its texture must be 2D and single-sampled");
  const WGPUTextureUsage needed =
      is_output ? WGPUTextureUsage_StorageBinding : WGPUTextureUsage_TextureBinding;
  if ((wgpu.wgpuTextureGetUsage(given.texture) & needed) == 0)
    fail(Fault::kInvalidArgument, "its texture lacks the usage ",
         is_output ? "StorageBinding" : "TextureBinding");
  if (given.mip_level >= wgpu.wgpuTextureGetMipLevelCount(given.texture))
    fail(Fault::kInvalidArgument, "its texture has no mip level ", given.mip_level);
  if (given.array_layer >= wgpu.wgpuTextureGetDepthOrArrayLayers(given.texture))
    fail(Fault::kInvalidArgument, "its texture has no layer ", given.array_layer);
}

Image texture_image(const webgpu::Functions& wgpu, const mf_webgpu_image& given, bool is_output) {
  const TextureFormat& format = find_format(wgpu, given.texture, is_output);
  check_texture(wgpu, given, is_output);
  const auto side = [&](uint32_t texels) { return std::max(static_cast<int>(texels >> given.mip_level), 1); };
  const Extent whole{side(wgpu.wgpuTextureGetWidth(given.texture)),
                     side(wgpu.wgpuTextureGetHeight(given.texture))};
  const Extent room{whole.width - given.x, whole.height - given.y};
  const Extent size{given.width != 0 ? given.width : room.width,
                    given.height != 0 ? given.height : room.height};
  if (size.width > room.width || size.height > room.height || room.width < 1 || room.height < 1)
    fail(Fault::kInvalidArgument, "its rectangle reaches beyond its texture of ", whole.width, "x",
         whole.height);
  check_size(size);
  return {
      .extent = size,
      .channels = format.channels,
      .type = format.format == WGPUTextureFormat_RGBA16Float ? ElementType::kFloat16 : ElementType::kFloat32,
      .external = {.handle = reinterpret_cast<uintptr_t>(given.texture),
                   .is_texture = true,
                   .has_bytes = format.format == WGPUTextureFormat_RGBA8Unorm,
                   .x = given.x,
                   .y = given.y,
                   .mip_level = given.mip_level,
                   .array_layer = given.array_layer}};
}

Image buffer_image(const mf_webgpu_image& given) {
  Image image = checked_dense_image({given.width, given.height}, given.channels, given.type);
  place_in_host_buffer(image, reinterpret_cast<uintptr_t>(given.buffer),
                       {given.offset, given.x, given.y, given.pixel_stride, given.row_stride});
  return image;
}

}  // namespace

Image WebGpuImageReader::operator()(const mf_webgpu_image* image, const char* name, bool is_output) const {
  const mf_webgpu_image given = read_struct(image, name);
  try {
    if ((given.texture == nullptr) == (given.buffer == nullptr))
      fail(Fault::kInvalidArgument, "exactly one of texture and buffer must be set");
    check_corner(given.x, given.y);
    return given.buffer != nullptr
               ? buffer_image(given)
               : texture_image(webgpu::context_of(*device.device).wgpu(), given, is_output);
  } catch (const Error& error) {
    fail(error.fault(), "the ", name, " image: ", error.what());
  }
}

}  // namespace mf::api
