#include "backends/gpu/webgpu/pipelines.h"

#include "base/error.h"

namespace mf::webgpu {

const Pipeline& Pipelines::get(const gpu::Kernel& kernel) {
  const std::scoped_lock lock(mutex_);
  const auto found = pipelines_.find(kernel);
  return found != pipelines_.end() ? found->second
                                   : pipelines_.emplace(kernel, compile(kernel)).first->second;
}

const Pipelines::Layouts& Pipelines::layouts_of(const gpu::WgslInterface& wgsl) {
  if (const auto found = layouts_.find(&wgsl); found != layouts_.end()) return found->second;
  std::vector<WGPUBindGroupLayoutEntry> entries{
      {.binding = gpu::kSlotCount,
       .visibility = WGPUShaderStage_Compute,
       .buffer = {.type = WGPUBufferBindingType_Uniform, .hasDynamicOffset = 1}}};
  for (uint32_t slot = 0; slot < gpu::kSlotCount; ++slot) {
    if (!wgsl.slots[slot]) continue;
    entries.push_back({.binding = slot,
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = wgsl.written_slots[slot] ? WGPUBufferBindingType_Storage
                                                                   : WGPUBufferBindingType_ReadOnlyStorage}});
  }
  const Functions& wgpu = context_.wgpu();
  Layouts made;
  context_.checked("lay out a kernel's bindings", [&] {
    const WGPUBindGroupLayoutDescriptor group{.entryCount = entries.size(), .entries = entries.data()};
    made.group = wgpu.own(wgpu.wgpuDeviceCreateBindGroupLayout(context_.device(), &group));
    const std::array groups{made.group.get(), textures_.layout()};
    const WGPUPipelineLayoutDescriptor whole{.bindGroupLayoutCount = wgsl.has_textures ? groups.size() : 1,
                                             .bindGroupLayouts = groups.data()};
    made.whole = wgpu.own(wgpu.wgpuDeviceCreatePipelineLayout(context_.device(), &whole));
  });
  return layouts_.emplace(&wgsl, std::move(made)).first->second;
}

Pipeline Pipelines::compile(const gpu::Kernel& kernel) {
  const gpu::WgslInterface& wgsl = gpu::wgsl_interface(kernel.code);
  const Layouts& layouts = layouts_of(wgsl);
  Pipeline pipeline{.source = &wgsl, .layout = layouts.group.get()};
  std::array<std::string, gpu::kConstantCount> keys;
  std::vector<WGPUConstantEntry> constants;
  for (size_t id = 0; id < keys.size(); ++id) {
    if (!wgsl.constants[id]) continue;
    const int32_t value = kernel.constants.at(id);
    constants.push_back(
        {.key = view_of(keys.at(id) = std::to_string(id)),
         .value = wgsl.unsigned_constants[id] ? static_cast<double>(static_cast<uint32_t>(value)) : value});
  }

  const Functions& wgpu = context_.wgpu();
  WGPUDevice device = context_.device();
  const auto known = kernel.takes_ranges ? modules_.end() : modules_.find(kernel.code);
  Owned<WGPUShaderModule> made;
  context_.checked(text("compile the kernel ", kernel.code).c_str(), [&] {
    const std::string complete = known == modules_.end() ? gpu::wgsl_text(kernel) : "";
    const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, view_of(complete)};
    const WGPUShaderModuleDescriptor code{.nextInChain = &source.chain, .label = view_of(kernel.code)};
    if (known == modules_.end())
      made = wgpu.own(wgpu.wgpuDeviceCreateShaderModule(device, &code),
                      {context_.resources(), Resource::kOtherObjects});
    const Owned<WGPUShaderModule>& module = made ? made : known->second;
    const WGPUComputePipelineDescriptor descriptor{.label = view_of(kernel.code),
                                                   .layout = layouts.whole.get(),
                                                   .compute = {.module = module.get(),
                                                               .entryPoint = view_of("main"),
                                                               .constantCount = constants.size(),
                                                               .constants = constants.data()}};
    pipeline.handle = wgpu.own(wgpu.wgpuDeviceCreateComputePipeline(device, &descriptor),
                               {context_.resources(), Resource::kPipelines});
  });
  if (made && !kernel.takes_ranges) modules_.emplace(kernel.code, std::move(made));
  return pipeline;
}

}  // namespace mf::webgpu
