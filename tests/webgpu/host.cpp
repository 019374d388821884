#include "host.h"

#include <cmath>
#include <cstring>

#include "base/arithmetic.h"
#include "base/half.h"

namespace mf::test {
namespace {

MF_WEBGPU_DEFINE_LOOKUP(find_function)

// wgpu-native answers every request but a mapping before it returns.
constexpr WGPUCallbackMode kAtOnce = WGPUCallbackMode_AllowSpontaneous;

template <class Status, class Object>
void keep(Status /*status*/, Object object, WGPUStringView /*message*/, void* place, void* /*unused*/) {
  *static_cast<Object*>(place) = object;
}

WGPUAdapter adapter() {
  static WGPUAdapter opened = [] {
    WGPUAdapter found = nullptr;
    wgpuInstanceRequestAdapter(wgpuCreateInstance(nullptr), nullptr,
                               {.mode = kAtOnce, .callback = keep, .userdata1 = static_cast<void*>(&found)});
    if (found == nullptr) throw std::runtime_error("WebGPU finds no adapter");
    return found;
  }();
  return opened;
}

WGPUDevice open_device(const std::vector<WGPUFeatureName>& features) {
  const auto report = [](const WGPUDevice*, WGPUErrorType, WGPUStringView message, void*, void*) {
    ADD_FAILURE() << std::string_view(message.data, message.length);
  };
  const WGPUDeviceDescriptor descriptor{.requiredFeatureCount = features.size(),
                                        .requiredFeatures = features.data(),
                                        .uncapturedErrorCallbackInfo = {.callback = report}};
  WGPUDevice device = nullptr;
  wgpuAdapterRequestDevice(adapter(), &descriptor,
                           {.mode = kAtOnce, .callback = keep, .userdata1 = static_cast<void*>(&device)});
  if (device == nullptr) throw std::runtime_error("the adapter gives no device");
  return device;
}

midframe::Device adopt(WGPUDevice device, const std::function<void(mf_webgpu_device_options&)>& adjust) {
  mf_webgpu_device_options options{.lookup = find_function, .device = device, .adapter = adapter()};
  if (adjust) adjust(options);
  return midframe::Device::adopt_webgpu(options);
}

struct Texels {
  int channels;
  size_t channel_bytes;
};

Texels texels_of(WGPUTextureFormat format) {
  switch (format) {
    case WGPUTextureFormat_R32Float: return {1, 4};
    case WGPUTextureFormat_RG32Float: return {2, 4};
    case WGPUTextureFormat_RGBA32Float: return {4, 4};
    case WGPUTextureFormat_RGBA16Float: return {4, 2};
    default: return {4, 1};
  }
}

WGPUTexelCopyTextureInfo last_part(WGPUTexture texture) {
  return {texture,
          wgpuTextureGetMipLevelCount(texture) - 1,
          {0, 0, wgpuTextureGetDepthOrArrayLayers(texture) - 1},
          WGPUTextureAspect_All};
}

}  // namespace

WGPUDevice plain_device() {
  static WGPUDevice device = open_device({});
  return device;
}

WGPUDevice device_with_features() {
  static WGPUDevice device = open_device({WGPUFeatureName_ShaderF16, WGPUFeatureName_TimestampQuery});
  return device;
}

std::string refusal_of(WGPUDevice device, const std::function<void()>& work) {
  const auto keep_error = [](WGPUPopErrorScopeStatus, WGPUErrorType type, WGPUStringView message, void* place,
                             void*) {
    *static_cast<std::string*>(place) =
        type == WGPUErrorType_NoError ? "" : std::string(message.data, message.length);
  };
  wgpuDevicePushErrorScope(device, WGPUErrorFilter_Validation);
  work();
  std::string error = "there was no answer";
  wgpuDevicePopErrorScope(device, {.mode = kAtOnce, .callback = keep_error, .userdata1 = &error});
  return error;
}

mf_webgpu_lookup_fn linked_functions() { return find_function; }

Host::Host(WGPUDevice device, const std::function<void(mf_webgpu_device_options&)>& adjust)
    : device_(device), queue_(wgpuDeviceGetQueue(device)), adopted_(adopt(device, adjust)) {}

Host::~Host() {
  finish();
  EXPECT_EQ(resources().live, 0);
  for (WGPUBuffer buffer : buffers_) wgpuBufferRelease(buffer);
  for (WGPUTexture texture : textures_) wgpuTextureRelease(texture);
  wgpuQueueRelease(queue_);
}

void Host::submit(const std::function<void(WGPUCommandEncoder)>& encode, bool discards) {
  WGPUCommandEncoder encoder = wgpuDeviceCreateCommandEncoder(device_, nullptr);
  WGPUCommandBuffer commands = nullptr;
  const std::string refusal = refusal_of(device_, [&] {
    encode(encoder);
    commands = wgpuCommandEncoderFinish(encoder, nullptr);
  });
  EXPECT_EQ(refusal, "");
  if (refusal.empty() && !discards) wgpuQueueSubmit(queue_, 1, &commands);
  wgpuCommandBufferRelease(commands);
  wgpuCommandEncoderRelease(encoder);
}

void Host::record(const std::function<void(WGPUCommandEncoder)>& encode, bool discards) {
  EXPECT_OK(mf_device_begin_frame(adopted_.get(), ++frame_, finished_));
  submit(encode, discards);
}

void Host::finish() {
  wgpuDevicePoll(device_, 1, nullptr);
  finished_ = frame_;
  EXPECT_OK(mf_device_finish_frames(adopted_.get()));
}

WGPUBuffer Host::buffer(std::span<const float> values, WGPUBufferUsage usage) {
  const WGPUBufferDescriptor descriptor{.usage = usage | WGPUBufferUsage_CopySrc | WGPUBufferUsage_CopyDst,
                                        .size = values.size_bytes()};
  buffers_.push_back(wgpuDeviceCreateBuffer(device_, &descriptor));
  wgpuQueueWriteBuffer(queue_, buffers_.back(), 0, values.data(), values.size_bytes());
  return buffers_.back();
}

WGPUTexture Host::texture(const Picture& picture, WGPUTextureFormat format, WGPUTextureUsage usage,
                          uint32_t levels, uint32_t layers) {
  const WGPUExtent3D size{static_cast<uint32_t>(picture.width), static_cast<uint32_t>(picture.height), 1};
  const WGPUTextureDescriptor descriptor{
      .usage = usage | WGPUTextureUsage_CopySrc | WGPUTextureUsage_CopyDst,
      .dimension = WGPUTextureDimension_2D,
      .size = {size.width << (levels - 1), size.height << (levels - 1), layers},
      .format = format,
      .mipLevelCount = levels,
      .sampleCount = 1};
  textures_.push_back(wgpuDeviceCreateTexture(device_, &descriptor));
  const auto [channels, channel_bytes] = texels_of(format);
  const std::vector<float> values =
      pasted(filled(picture.width, picture.height, channels, 0), picture, 0, 0).values;
  std::vector<std::byte> bytes(values.size() * channel_bytes);
  for (size_t i = 0; i < values.size(); ++i) {
    const uint32_t bits = channel_bytes == 4   ? std::bit_cast<uint32_t>(values[i])
                          : channel_bytes == 2 ? float_to_half(values[i])
                                               : std::lround(255 * std::clamp(values[i], 0.0F, 1.0F));
    std::memcpy(&bytes[i * channel_bytes], &bits, channel_bytes);
  }
  const WGPUTexelCopyTextureInfo destination = last_part(textures_.back());
  const WGPUTexelCopyBufferLayout layout{0, static_cast<uint32_t>(bytes.size() / size.height), size.height};
  wgpuQueueWriteTexture(queue_, &destination, bytes.data(), bytes.size(), &layout, &size);
  return textures_.back();
}

WGPUTexture Host::depth_texture(int width, int height, float depth) {
  const WGPUTextureDescriptor descriptor{
      .usage = WGPUTextureUsage_RenderAttachment | WGPUTextureUsage_TextureBinding,
      .dimension = WGPUTextureDimension_2D,
      .size = {static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1},
      .format = WGPUTextureFormat_Depth24PlusStencil8,
      .mipLevelCount = 1,
      .sampleCount = 1};
  textures_.push_back(wgpuDeviceCreateTexture(device_, &descriptor));
  const WGPURenderPassDepthStencilAttachment cleared{.view = wgpuTextureCreateView(textures_.back(), nullptr),
                                                     .depthLoadOp = WGPULoadOp_Clear,
                                                     .depthStoreOp = WGPUStoreOp_Store,
                                                     .depthClearValue = depth,
                                                     .stencilLoadOp = WGPULoadOp_Clear,
                                                     .stencilStoreOp = WGPUStoreOp_Store};
  submit([&](WGPUCommandEncoder encoder) {
    const WGPURenderPassDescriptor described{.depthStencilAttachment = &cleared};
    WGPURenderPassEncoder pass = wgpuCommandEncoderBeginRenderPass(encoder, &described);
    wgpuRenderPassEncoderEnd(pass);
    wgpuRenderPassEncoderRelease(pass);
  });
  wgpuTextureViewRelease(cleared.view);
  return textures_.back();
}

std::vector<std::byte> Host::read_bytes(size_t bytes,
                                        const std::function<void(WGPUCommandEncoder, WGPUBuffer)>& copy) {
  const WGPUBufferDescriptor descriptor{.usage = WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst,
                                        .size = bytes};
  WGPUBuffer staging = buffers_.emplace_back(wgpuDeviceCreateBuffer(device_, &descriptor));
  submit([&](WGPUCommandEncoder encoder) { copy(encoder, staging); });
  wgpuBufferMapAsync(staging, WGPUMapMode_Read, 0, bytes,
                     {.mode = kAtOnce, .callback = [](WGPUMapAsyncStatus, WGPUStringView, void*, void*) {}});
  wgpuDevicePoll(device_, 1, nullptr);
  const auto* mapped = static_cast<const std::byte*>(wgpuBufferGetConstMappedRange(staging, 0, bytes));
  return {mapped, mapped + bytes};
}

std::vector<float> Host::read(WGPUBuffer buffer) {
  const size_t size = wgpuBufferGetSize(buffer);
  const std::vector<std::byte> bytes = read_bytes(size, [&](WGPUCommandEncoder encoder, WGPUBuffer staging) {
    wgpuCommandEncoderCopyBufferToBuffer(encoder, buffer, 0, staging, 0, size);
  });
  std::vector<float> values(size / sizeof(float));
  std::memcpy(values.data(), bytes.data(), size);
  return values;
}

Picture Host::read(WGPUTexture texture) {
  const auto [channels, channel_bytes] = texels_of(wgpuTextureGetFormat(texture));
  const WGPUTexelCopyTextureInfo source = last_part(texture);
  const WGPUExtent3D size{wgpuTextureGetWidth(texture) >> source.mipLevel,
                          wgpuTextureGetHeight(texture) >> source.mipLevel, 1};
  const size_t row_length = size_t{size.width} * channels;
  const size_t pitch = round_up<size_t>(row_length * channel_bytes, 256);
  const std::vector<std::byte> bytes =
      read_bytes(pitch * size.height, [&](WGPUCommandEncoder encoder, WGPUBuffer staging) {
        const WGPUTexelCopyBufferInfo destination{{0, static_cast<uint32_t>(pitch), size.height}, staging};
        wgpuCommandEncoderCopyTextureToBuffer(encoder, &source, &destination, &size);
      });
  Picture picture{static_cast<int>(size.width), static_cast<int>(size.height), channels};
  for (size_t i = 0; i < picture.values.size(); ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, &bytes[i / row_length * pitch + i % row_length * channel_bytes], channel_bytes);
    picture.values[i] = channel_bytes == 4   ? std::bit_cast<float>(bits)
                        : channel_bytes == 2 ? half_to_float(static_cast<uint16_t>(bits))
                                             : static_cast<float>(bits) / 255;
  }
  return picture;
}

mf_resource_tally Host::resources() const {
  std::vector<mf_resource_info> kinds(32, MF_INIT(mf_resource_info));
  size_t count = kinds.size();
  EXPECT_OK(mf_device_get_resources(adopted_.get(), kinds.data(), &count));
  mf_resource_tally total{};
  for (const mf_resource_info& kind : std::span(kinds).first(count)) {
    if (kind.is_shared != 0) continue;
    total.live += kind.objects.live;
    total.created += kind.objects.created;
    total.pending += kind.objects.pending;
  }
  return total;
}

std::string Host::obstacle(const std::string& capability) const {
  mf_capability found = MF_INIT(mf_capability);
  for (size_t i = 0; mf_device_get_capability(adopted_.get(), i, &found) == MF_OK; ++i) {
    if (found.name == capability) return found.reason;
  }
  throw std::runtime_error("there is no capability " + capability);
}

mf_webgpu_image whole(WGPUTexture texture) {
  const WGPUTexelCopyTextureInfo part = last_part(texture);
  return {sizeof(mf_webgpu_image), texture, part.mipLevel, part.origin.z};
}

mf_webgpu_image in_buffer(WGPUBuffer buffer, const Picture& like) {
  return {.struct_size = sizeof(mf_webgpu_image),
          .width = like.width,
          .height = like.height,
          .buffer = buffer,
          .channels = like.channels};
}

Picture filled(int width, int height, int channels, float value) {
  Picture picture{width, height, channels};
  std::ranges::fill(picture.values, value);
  return picture;
}

Picture pasted(Picture under, const Picture& part, int x, int y) {
  for (int pixel = 0; pixel < part.width * part.height; ++pixel) {
    for (int channel = 0; channel < under.channels; ++channel) {
      under.at(x + pixel % part.width, y + pixel / part.width, channel) =
          channel < part.channels ? part.values[static_cast<size_t>(pixel) * part.channels + channel] : 1;
    }
  }
  return under;
}

double largest_error(const Picture& actual, const Picture& expected) {
  EXPECT_EQ(actual.values.size(), expected.values.size());
  double largest = 0;
  for (size_t i = 0; i < std::min(actual.values.size(), expected.values.size()); ++i) {
    const double error =
        std::abs(actual.values[i] - expected.values[i]) / (std::abs(expected.values[i]) + 0.01);
    largest = std::max(largest, std::isnan(error) ? std::numeric_limits<double>::infinity() : error);
  }
  return largest;
}

mf_denoiser_options fast_options(const Picture& like, mf_guides guides) {
  return {.struct_size = sizeof(mf_denoiser_options),
          .width = like.width,
          .height = like.height,
          .guides = guides,
          .quality = MF_QUALITY_FAST};
}

}  // namespace mf::test
