#include "webgpu/pipelines.h"

#include <charconv>

#include "base/error.h"
#include "gpu/wgsl.h"

namespace mf::webgpu {
namespace {

// For each declaration that starts with `attribute`, its number and the rest of its line.
std::map<uint32_t, std::string_view> declarations(std::string_view wgsl, std::string_view attribute) {
  std::map<uint32_t, std::string_view> found;
  for (size_t at = wgsl.find(attribute); at != std::string_view::npos; at = wgsl.find(attribute, at + 1)) {
    const std::string_view line =
        wgsl.substr(at + attribute.size(), wgsl.find('\n', at) - at - attribute.size());
    uint32_t number = 0;
    std::from_chars(line.data(), line.data() + line.size(), number);
    found[number] = line;
  }
  return found;
}

}  // namespace

Owned<WGPUBindGroup> Pipeline::bind(WGPUDevice device, const Slots& ranges, WGPUBuffer parameters) const {
  std::vector<WGPUBindGroupEntry> entries{
      {.binding = gpu::kSlotCount, .buffer = parameters, .size = sizeof(gpu::Parameters)}};
  for (const uint32_t slot : slots) {
    const Range& range = ranges.at(slot);
    entries.push_back({.binding = slot, .buffer = range.buffer, .offset = range.offset, .size = range.bytes});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  return Owned<WGPUBindGroup>(api().wgpuDeviceCreateBindGroup(device, &descriptor));
}

void Pipeline::dispatch(WGPUComputePassEncoder pass, WGPUBindGroup group, uint32_t launch,
                        std::array<uint32_t, 3> groups) const {
  const uint32_t offset = launch * kParameterPitch;
  api().wgpuComputePassEncoderSetPipeline(pass, handle.get());
  api().wgpuComputePassEncoderSetBindGroup(pass, 0, group, 1, &offset);
  api().wgpuComputePassEncoderDispatchWorkgroups(pass, groups[0], groups[1], groups[2]);
}

const Pipeline& Pipelines::get(const gpu::Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  const auto found = pipelines_.find(kernel);
  return found != pipelines_.end() ? found->second
                                   : pipelines_.emplace(kernel, compile(kernel)).first->second;
}

// A layout must say which buffers are written, and a pipeline may set only the constants that exist, so both
// are read from the kernel's text.
Pipeline Pipelines::compile(const gpu::Kernel& kernel) {
  const std::string_view wgsl = gpu::wgsl_of(kernel.code);
  Pipeline pipeline;
  std::vector<WGPUBindGroupLayoutEntry> entries{
      {.binding = gpu::kSlotCount,
       .visibility = WGPUShaderStage_Compute,
       .buffer = {.type = WGPUBufferBindingType_Uniform, .hasDynamicOffset = 1}}};
  for (const auto& [slot, line] : declarations(wgsl, "@binding(")) {
    if (slot == gpu::kSlotCount) continue;
    const bool is_written = line.find("read_write") != std::string_view::npos;
    pipeline.slots.push_back(slot);
    entries.push_back({.binding = slot,
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = is_written ? WGPUBufferBindingType_Storage
                                                     : WGPUBufferBindingType_ReadOnlyStorage}});
  }
  std::array<std::string, gpu::kConstantCount> keys;
  std::vector<WGPUConstantEntry> constants;
  for (const auto& [id, line] : declarations(wgsl, "@id(")) {
    const int32_t value = kernel.constants.at(id);
    const bool is_unsigned = line.find(": u32") != std::string_view::npos;
    constants.push_back({.key = view_of(keys.at(id) = std::to_string(id)),
                         .value = is_unsigned ? static_cast<double>(static_cast<uint32_t>(value)) : value});
  }

  Owned<WGPUShaderModule>& module = modules_[kernel.code];
  WGPUDevice device = context_->device();
  context_->checked(text("compile the kernel ", kernel.code).c_str(), [&] {
    const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, view_of(wgsl)};
    const WGPUShaderModuleDescriptor code{.nextInChain = &source.chain};
    if (!module) module.reset(api().wgpuDeviceCreateShaderModule(device, &code));
    const WGPUBindGroupLayoutDescriptor group{.entryCount = entries.size(), .entries = entries.data()};
    pipeline.layout.reset(api().wgpuDeviceCreateBindGroupLayout(device, &group));
    const std::array groups{pipeline.layout.get()};
    const WGPUPipelineLayoutDescriptor whole{.bindGroupLayoutCount = 1, .bindGroupLayouts = groups.data()};
    const Owned<WGPUPipelineLayout> layout(api().wgpuDeviceCreatePipelineLayout(device, &whole));
    const WGPUComputePipelineDescriptor descriptor{.label = view_of(kernel.code),
                                                   .layout = layout.get(),
                                                   .compute = {.module = module.get(),
                                                               .entryPoint = view_of("main"),
                                                               .constantCount = constants.size(),
                                                               .constants = constants.data()}};
    pipeline.handle.reset(api().wgpuDeviceCreateComputePipeline(device, &descriptor));
  });
  return pipeline;
}

}  // namespace mf::webgpu
