#include "webgpu/pipelines.h"

#include <charconv>

#include "base/error.h"
#include "gpu/wgsl.h"

namespace mf::webgpu {
namespace {

// For each declaration that starts with `attribute`, its number and the rest of its line. Textures have
// a layout of their own, and are left out.
std::map<uint32_t, std::string_view> declarations(std::string_view wgsl, std::string_view attribute) {
  std::map<uint32_t, std::string_view> found;
  for (size_t at = wgsl.find(attribute); at != std::string_view::npos; at = wgsl.find(attribute, at + 1)) {
    const std::string_view line =
        wgsl.substr(at + attribute.size(), wgsl.find('\n', at) - at - attribute.size());
    uint32_t number = 0;
    std::from_chars(line.data(), line.data() + line.size(), number);
    if (line.find("@group(1)") == std::string_view::npos) found[number] = line;
  }
  return found;
}

}  // namespace

Pipelines::Pipelines(std::shared_ptr<Context> context)
    : context_(std::move(context)), account_(context_->ledger(), true), textures_(*context_, account_) {}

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
  Pipeline pipeline{.has_textures = wgsl.find("@group(1)") != std::string_view::npos};
  std::vector<WGPUBindGroupLayoutEntry> entries{
      {.binding = gpu::kSlotCount,
       .visibility = WGPUShaderStage_Compute,
       .buffer = {.type = WGPUBufferBindingType_Uniform, .hasDynamicOffset = 1}}};
  for (const auto& [slot, line] : declarations(wgsl, "@binding(")) {
    if (slot == gpu::kSlotCount) continue;
    const bool is_written = line.find("read_write") != std::string_view::npos;
    pipeline.slots.push_back({slot, is_written});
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

  const Functions& wgpu = context_->wgpu();
  WGPUDevice device = context_->device();
  const auto known = modules_.find(kernel.code);
  Owned<WGPUShaderModule> made;
  context_->checked(text("compile the kernel ", kernel.code).c_str(), [&] {
    const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, view_of(wgsl)};
    const WGPUShaderModuleDescriptor code{.nextInChain = &source.chain, .label = view_of(kernel.code)};
    if (known == modules_.end())
      made = wgpu.own(wgpu.wgpuDeviceCreateShaderModule(device, &code), {account_, Resource::kOtherObjects});
    const Owned<WGPUShaderModule>& module = made ? made : known->second;
    const WGPUBindGroupLayoutDescriptor group{.entryCount = entries.size(), .entries = entries.data()};
    pipeline.layout = wgpu.own(wgpu.wgpuDeviceCreateBindGroupLayout(device, &group));
    const std::array groups{pipeline.layout.get(), textures_.layout()};
    const WGPUPipelineLayoutDescriptor whole{
        .bindGroupLayoutCount = pipeline.has_textures ? groups.size() : 1, .bindGroupLayouts = groups.data()};
    const auto layout = wgpu.own(wgpu.wgpuDeviceCreatePipelineLayout(device, &whole));
    const WGPUComputePipelineDescriptor descriptor{.label = view_of(kernel.code),
                                                   .layout = layout.get(),
                                                   .compute = {.module = module.get(),
                                                               .entryPoint = view_of("main"),
                                                               .constantCount = constants.size(),
                                                               .constants = constants.data()}};
    pipeline.handle =
        wgpu.own(wgpu.wgpuDeviceCreateComputePipeline(device, &descriptor), {account_, Resource::kPipelines});
  });
  if (made) modules_.emplace(kernel.code, std::move(made));
  return pipeline;
}

}  // namespace mf::webgpu
