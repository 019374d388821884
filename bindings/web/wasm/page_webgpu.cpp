// The part of webgpu.h that recording needs, on the page's own device. It serves src/backends/gpu/webgpu
// alone, and so passes on only the fields that are set there.
#include <midframe/webgpu.h>
#include <wgpu.h>

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "backends/gpu/device_caps.h"
#include "wasm/json.h"
#include "wasm/page.h"

namespace {

using mf::web::Json;

constexpr std::pair<WGPUTextureFormat, const char*> kFormats[] = {
    {WGPUTextureFormat_RGBA16Float, "rgba16float"},
    {WGPUTextureFormat_RGBA32Float, "rgba32float"},
    {WGPUTextureFormat_RGBA8Unorm, "rgba8unorm"},
    {WGPUTextureFormat_R32Float, "r32float"},
    {WGPUTextureFormat_RG32Float, "rg32float"},
    {WGPUTextureFormat_R16Float, "r16float"},
    {WGPUTextureFormat_RG16Float, "rg16float"},
    {WGPUTextureFormat_R8Unorm, "r8unorm"},
    {WGPUTextureFormat_RG8Unorm, "rg8unorm"},
    {WGPUTextureFormat_R8Snorm, "r8snorm"},
    {WGPUTextureFormat_RG8Snorm, "rg8snorm"},
    {WGPUTextureFormat_RGBA8Snorm, "rgba8snorm"},
    {WGPUTextureFormat_RGBA8UnormSrgb, "rgba8unorm-srgb"},
    {WGPUTextureFormat_BGRA8Unorm, "bgra8unorm"},
    {WGPUTextureFormat_BGRA8UnormSrgb, "bgra8unorm-srgb"},
    {WGPUTextureFormat_RGB10A2Unorm, "rgb10a2unorm"},
    {WGPUTextureFormat_RG11B10Ufloat, "rg11b10ufloat"},
    {WGPUTextureFormat_RGB9E5Ufloat, "rgb9e5ufloat"},
    {WGPUTextureFormat_Depth16Unorm, "depth16unorm"},
    {WGPUTextureFormat_Depth24Plus, "depth24plus"},
    {WGPUTextureFormat_Depth24PlusStencil8, "depth24plus-stencil8"},
    {WGPUTextureFormat_Depth32Float, "depth32float"},
    {WGPUTextureFormat_Depth32FloatStencil8, "depth32float-stencil8"}};

constexpr std::pair<uint32_t, const char*> kVendors[] = {{mf::gpu::kNvidia, "nvidia"},
                                                         {mf::gpu::kAmd, "amd"},
                                                         {mf::gpu::kIntel, "intel"},
                                                         {mf::gpu::kMesaSoftware, "mesa"}};

const char* name_of(WGPUTextureFormat format) {
  return std::ranges::find(kFormats, format, [](const auto& entry) { return entry.first; })->second;
}

Json refer(PageObject object) { return Json::object({{"$", reinterpret_cast<uintptr_t>(object)}}); }
Json word(WGPUStringView text) { return std::string_view(text.data, text.length); }

void call(PageObject object, const char* method, std::initializer_list<Json> arguments) {
  page_invoke(object, method, Json::array(arguments).c_str());
}

template <class Handle>
Handle make(PageObject object, const char* method,
            std::initializer_list<std::pair<std::string_view, Json>> fields) {
  return static_cast<Handle>(page_invoke(object, method, Json::array({Json::object(fields)}).c_str()));
}

uint32_t count_of(PageObject object, const char* path) {
  return static_cast<uint32_t>(page_number(object, path));
}

Json describe(const WGPUBindGroupLayoutEntry& entry) {
  Json described = Json::object({{"binding", entry.binding}, {"visibility", entry.visibility}});
  if (entry.storageTexture.format != WGPUTextureFormat_Undefined) {
    described.set("storageTexture", Json::object({{"format", name_of(entry.storageTexture.format)}}));
  } else if (entry.texture.sampleType == WGPUTextureSampleType_UnfilterableFloat) {
    described.set("texture", Json::object({{"sampleType", "unfilterable-float"}}));
  } else {
    const char* type = entry.buffer.type == WGPUBufferBindingType_Uniform   ? "uniform"
                       : entry.buffer.type == WGPUBufferBindingType_Storage ? "storage"
                                                                            : "read-only-storage";
    described.set("buffer",
                  Json::object({{"type", type}, {"hasDynamicOffset", entry.buffer.hasDynamicOffset != 0}}));
  }
  return described;
}

PageBinding binding_of(const WGPUBindGroupEntry& entry) {
  const bool is_view = entry.buffer == nullptr;
  const PageObject object = is_view ? PageObject{entry.textureView} : entry.buffer;
  return {static_cast<double>(entry.binding), static_cast<double>(reinterpret_cast<uintptr_t>(object)),
          static_cast<double>(entry.offset), is_view ? -1 : static_cast<double>(entry.size)};
}

Json describe(WGPUBindGroupLayout layout) { return refer(layout); }

template <class Item>
Json describe_all(const Item* items, size_t count) {
  Json list = Json::array();
  for (const Item& item : std::span(items, count)) list.push(describe(item));
  return list;
}

}  // namespace

// The header names its parameters in another style.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

// ---- The device, which also stands for its adapter and its queue, and which the page owns ----

void wgpuDeviceAddRef(WGPUDevice /*device*/) {}
void wgpuDeviceRelease(WGPUDevice /*device*/) {}
void wgpuQueueRelease(WGPUQueue /*queue*/) {}
void wgpuAdapterInfoFreeMembers(WGPUAdapterInfo /*info*/) {}
WGPUQueue wgpuDeviceGetQueue(WGPUDevice device) { return reinterpret_cast<WGPUQueue>(device); }
float wgpuQueueGetTimestampPeriod(WGPUQueue /*queue*/) { return 1; }

WGPUStatus wgpuAdapterGetInfo(WGPUAdapter adapter, WGPUAdapterInfo* info) {
  const bool is_software = page_number(adapter, "adapterInfo.isFallbackAdapter") == 1 ||
                           page_equals(adapter, "adapterInfo.architecture", "swiftshader");
  static constexpr char kName[] = "the page's device";
  *info = {.device = {kName, sizeof kName - 1},
           .adapterType = is_software ? WGPUAdapterType_CPU : WGPUAdapterType_Unknown};
  for (const auto& [vendor, name] : kVendors) {
    if (page_equals(adapter, "adapterInfo.vendor", name)) info->vendorID = vendor;
  }
  return WGPUStatus_Success;
}

WGPUStatus wgpuDeviceGetLimits(WGPUDevice device, WGPULimits* limits) {
  limits->maxBufferSize = static_cast<uint64_t>(page_number(device, "limits.maxBufferSize"));
  limits->maxStorageBufferBindingSize =
      static_cast<uint64_t>(page_number(device, "limits.maxStorageBufferBindingSize"));
  return WGPUStatus_Success;
}

WGPUBool wgpuDeviceHasFeature(WGPUDevice device, WGPUFeatureName feature) {
  return page_has_feature(device, feature == WGPUFeatureName_ShaderF16 ? "shader-f16" : "timestamp-query")
             ? 1
             : 0;
}

// ---- Objects ----

#define MF_RELEASE(type) \
  void wgpu##type##Release(WGPU##type object) { page_release(object); }
// clang-format off
MF_RELEASE(BindGroup) MF_RELEASE(BindGroupLayout) MF_RELEASE(Buffer) MF_RELEASE(ComputePassEncoder)
MF_RELEASE(ComputePipeline) MF_RELEASE(PipelineLayout) MF_RELEASE(QuerySet) MF_RELEASE(ShaderModule)
MF_RELEASE(Texture) MF_RELEASE(TextureView);
// clang-format on

// The bits of usages and stages are the same in JavaScript.
WGPUBuffer wgpuDeviceCreateBuffer(WGPUDevice device, const WGPUBufferDescriptor* descriptor) {
  return make<WGPUBuffer>(
      device, "createBuffer",
      {{"label", word(descriptor->label)}, {"size", descriptor->size}, {"usage", descriptor->usage}});
}

WGPUTexture wgpuDeviceCreateTexture(WGPUDevice device, const WGPUTextureDescriptor* descriptor) {
  return make<WGPUTexture>(device, "createTexture",
                           {{"size", Json::array({descriptor->size.width, descriptor->size.height})},
                            {"format", name_of(descriptor->format)},
                            {"usage", descriptor->usage}});
}

WGPUTextureView wgpuTextureCreateView(WGPUTexture texture, const WGPUTextureViewDescriptor* descriptor) {
  return make<WGPUTextureView>(
      texture, "createView",
      {{"dimension", "2d"},
       {"baseMipLevel", descriptor->baseMipLevel},
       {"mipLevelCount", descriptor->mipLevelCount},
       {"baseArrayLayer", descriptor->baseArrayLayer},
       {"aspect", descriptor->aspect == WGPUTextureAspect_All ? "all" : "depth-only"}});
}

WGPUQuerySet wgpuDeviceCreateQuerySet(WGPUDevice device, const WGPUQuerySetDescriptor* descriptor) {
  return make<WGPUQuerySet>(device, "createQuerySet", {{"type", "timestamp"}, {"count", descriptor->count}});
}

WGPUBindGroupLayout wgpuDeviceCreateBindGroupLayout(WGPUDevice device,
                                                    const WGPUBindGroupLayoutDescriptor* descriptor) {
  return make<WGPUBindGroupLayout>(device, "createBindGroupLayout",
                                   {{"entries", describe_all(descriptor->entries, descriptor->entryCount)}});
}

WGPUBindGroup wgpuDeviceCreateBindGroup(WGPUDevice device, const WGPUBindGroupDescriptor* descriptor) {
  std::vector<PageBinding> entries(descriptor->entryCount);
  std::ranges::transform(std::span(descriptor->entries, entries.size()), entries.begin(), binding_of);
  return static_cast<WGPUBindGroup>(
      page_create_bind_group(device, descriptor->layout, entries.data(), entries.size()));
}

WGPUPipelineLayout wgpuDeviceCreatePipelineLayout(WGPUDevice device,
                                                  const WGPUPipelineLayoutDescriptor* descriptor) {
  return make<WGPUPipelineLayout>(
      device, "createPipelineLayout",
      {{"bindGroupLayouts", describe_all(descriptor->bindGroupLayouts, descriptor->bindGroupLayoutCount)}});
}

WGPUShaderModule wgpuDeviceCreateShaderModule(WGPUDevice /*device*/,
                                              const WGPUShaderModuleDescriptor* descriptor) {
  const WGPUStringView code = reinterpret_cast<const WGPUShaderSourceWGSL*>(descriptor->nextInChain)->code;
  const std::string kernel(descriptor->label.data, descriptor->label.length);
  return static_cast<WGPUShaderModule>(
      page_create_shader(kernel.c_str(), std::string(code.data, code.length).c_str()));
}

WGPUComputePipeline wgpuDeviceCreateComputePipeline(WGPUDevice device,
                                                    const WGPUComputePipelineDescriptor* descriptor) {
  const WGPUProgrammableStageDescriptor& stage = descriptor->compute;
  Json constants = Json::object();
  for (const WGPUConstantEntry& constant : std::span(stage.constants, stage.constantCount))
    constants.set({constant.key.data, constant.key.length}, static_cast<int64_t>(constant.value));
  const Json compute = Json::object(
      {{"module", refer(stage.module)}, {"entryPoint", word(stage.entryPoint)}, {"constants", constants}});
  const Json whole = Json::object(
      {{"label", word(descriptor->label)}, {"layout", refer(descriptor->layout)}, {"compute", compute}});
  return static_cast<WGPUComputePipeline>(page_create_pipeline(device, Json::array({whole}).c_str()));
}

// ---- What the host's objects are ----

uint64_t wgpuBufferGetSize(WGPUBuffer buffer) { return static_cast<uint64_t>(page_number(buffer, "size")); }
WGPUBufferUsage wgpuBufferGetUsage(WGPUBuffer buffer) { return count_of(buffer, "usage"); }
uint32_t wgpuQuerySetGetCount(WGPUQuerySet set) { return count_of(set, "count"); }
uint32_t wgpuTextureGetWidth(WGPUTexture texture) { return count_of(texture, "width"); }
uint32_t wgpuTextureGetHeight(WGPUTexture texture) { return count_of(texture, "height"); }
uint32_t wgpuTextureGetDepthOrArrayLayers(WGPUTexture texture) {
  return count_of(texture, "depthOrArrayLayers");
}
uint32_t wgpuTextureGetMipLevelCount(WGPUTexture texture) { return count_of(texture, "mipLevelCount"); }
uint32_t wgpuTextureGetSampleCount(WGPUTexture texture) { return count_of(texture, "sampleCount"); }
WGPUTextureUsage wgpuTextureGetUsage(WGPUTexture texture) { return count_of(texture, "usage"); }

WGPUQueryType wgpuQuerySetGetType(WGPUQuerySet set) {
  return page_equals(set, "type", "timestamp") ? WGPUQueryType_Timestamp : WGPUQueryType_Occlusion;
}

WGPUTextureDimension wgpuTextureGetDimension(WGPUTexture texture) {
  return page_equals(texture, "dimension", "2d") ? WGPUTextureDimension_2D : WGPUTextureDimension_Undefined;
}

WGPUTextureFormat wgpuTextureGetFormat(WGPUTexture texture) {
  for (const auto& [format, name] : kFormats) {
    if (page_equals(texture, "format", name)) return format;
  }
  return WGPUTextureFormat_Undefined;
}

// ---- Contents ----

void wgpuQueueWriteBuffer(WGPUQueue queue, WGPUBuffer buffer, uint64_t offset, const void* data,
                          size_t size) {
  page_write_buffer(queue, buffer, static_cast<double>(offset), data, size);
}

WGPUFuture wgpuBufferMapAsync(WGPUBuffer buffer, WGPUMapMode /*mode*/, size_t /*offset*/, size_t /*size*/,
                              WGPUBufferMapCallbackInfo callback) {
  page_map_buffer(buffer, new WGPUBufferMapCallbackInfo(callback));
  return {};
}

extern "C" void web_answer_mapping(WGPUBufferMapCallbackInfo* request, bool is_mapped) {
  const std::unique_ptr<WGPUBufferMapCallbackInfo> owned(request);
  owned->callback(is_mapped ? WGPUMapAsyncStatus_Success : WGPUMapAsyncStatus_Aborted, {}, owned->userdata1,
                  owned->userdata2);
}

// Valid until the next call.
const void* wgpuBufferGetConstMappedRange(WGPUBuffer buffer, size_t /*offset*/, size_t size) {
  static std::vector<std::byte> copy;
  copy.resize(size);
  page_read_mapped(buffer, copy.data(), size);
  return copy.data();
}

void wgpuBufferUnmap(WGPUBuffer buffer) { call(buffer, "unmap", {}); }

// ---- Commands ----

void wgpuCommandEncoderClearBuffer(WGPUCommandEncoder encoder, WGPUBuffer buffer, uint64_t offset,
                                   uint64_t size) {
  call(encoder, "clearBuffer", {refer(buffer), offset, size});
}

void wgpuCommandEncoderCopyBufferToBuffer(WGPUCommandEncoder encoder, WGPUBuffer source,
                                          uint64_t source_offset, WGPUBuffer destination, uint64_t offset,
                                          uint64_t size) {
  call(encoder, "copyBufferToBuffer", {refer(source), source_offset, refer(destination), offset, size});
}

void wgpuCommandEncoderResolveQuerySet(WGPUCommandEncoder encoder, WGPUQuerySet set, uint32_t first,
                                       uint32_t count, WGPUBuffer destination, uint64_t offset) {
  call(encoder, "resolveQuerySet", {refer(set), first, count, refer(destination), offset});
}

WGPUComputePassEncoder wgpuCommandEncoderBeginComputePass(WGPUCommandEncoder encoder,
                                                          const WGPUComputePassDescriptor* descriptor) {
  Json fields = Json::object({{"label", word(descriptor->label)}});
  if (const WGPUComputePassTimestampWrites* given = descriptor->timestampWrites) {
    Json writes = Json::object({{"querySet", refer(given->querySet)}});
    if (given->beginningOfPassWriteIndex != WGPU_QUERY_SET_INDEX_UNDEFINED)
      writes.set("beginningOfPassWriteIndex", given->beginningOfPassWriteIndex);
    if (given->endOfPassWriteIndex != WGPU_QUERY_SET_INDEX_UNDEFINED)
      writes.set("endOfPassWriteIndex", given->endOfPassWriteIndex);
    fields.set("timestampWrites", writes);
  }
  return static_cast<WGPUComputePassEncoder>(
      page_invoke(encoder, "beginComputePass", Json::array({fields}).c_str()));
}

void wgpuComputePassEncoderSetPipeline(WGPUComputePassEncoder pass, WGPUComputePipeline pipeline) {
  page_set_pipeline(pass, pipeline);
}

void wgpuComputePassEncoderSetBindGroup(WGPUComputePassEncoder pass, uint32_t index, WGPUBindGroup group,
                                        size_t offset_count, const uint32_t* offsets) {
  page_set_bind_group(pass, static_cast<int>(index), group,
                      offset_count != 0 ? static_cast<int>(*offsets) : -1);
}

void wgpuComputePassEncoderDispatchWorkgroups(WGPUComputePassEncoder pass, uint32_t x, uint32_t y,
                                              uint32_t z) {
  page_dispatch(pass, x, y, z);
}

void wgpuComputePassEncoderEnd(WGPUComputePassEncoder pass) { call(pass, "end", {}); }

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// A page cannot block, so it submits for itself and keeps its own error scopes.
extern "C" mf_status web_adopt_device(mf_webgpu_device_options* options, mf_device** device) {
  options->adapter = reinterpret_cast<WGPUAdapter>(options->device);
  options->lookup = [](const char* name) -> mf_webgpu_function {
    MF_WEBGPU_RECORDING_FUNCTIONS(MF_WEBGPU_MATCH)
    return nullptr;
  };
  return mf_webgpu_adopt_device(options, device);
}
