#include "backends/gpu/webgpu/pipelines.h"

#include <algorithm>

#include "base/error.h"
#include "base/machine.h"
#include "base/thread_pool.h"

namespace mf::webgpu {

Pipelines::Pipelines(Context& context, const DeviceOptions& options, bool allows_threads)
    : context_(context), textures_(context, context.resources()), host_loop_(options.parallel_for) {
  if constexpr (kHasThreads) {
    if (allows_threads) threads_ = options.threads > 0 ? options.threads : usable_cores();
  }
}

std::vector<const gpu::Pipeline*> Pipelines::get(std::span<const gpu::Kernel> kernels) {
  const std::scoped_lock lock(mutex_);
  // A host's lock is held for a whole round, so each thread gets only one kernel in it.
  for (auto next = kernels.begin(); next != kernels.end();) {
    std::vector<Pending> round;
    for (; next != kernels.end() && std::ssize(round) < threads_; ++next) {
      const auto is_same = [&](const Pending& other) { return *other.kernel == *next; };
      if (!pipelines_.contains(*next) && std::ranges::none_of(round, is_same))
        round.push_back(prepare(*next));
    }
    if (!round.empty()) compile(round);
  }
  std::vector<const gpu::Pipeline*> pipelines;
  pipelines.reserve(kernels.size());
  for (const gpu::Kernel& kernel : kernels) pipelines.push_back(&pipelines_.at(kernel));
  return pipelines;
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

Pipelines::Pending Pipelines::prepare(const gpu::Kernel& kernel) {
  const gpu::WgslInterface& wgsl = gpu::wgsl_interface(kernel.code);
  Pending pending{.kernel = &kernel, .wgsl = &wgsl, .layouts = &layouts_of(wgsl)};
  if (const auto known = modules_.find(kernel.code); known != modules_.end() && !kernel.takes_ranges) {
    pending.module = known->second.get();
    return pending;
  }
  const Functions& wgpu = context_.wgpu();
  context_.checked(text("compile the kernel ", kernel.code).c_str(), [&] {
    const std::string complete = gpu::wgsl_text(kernel);
    const WGPUShaderSourceWGSL source{{.sType = WGPUSType_ShaderSourceWGSL}, view_of(complete)};
    const WGPUShaderModuleDescriptor code{.nextInChain = &source.chain, .label = view_of(kernel.code)};
    pending.own_module = wgpu.own(wgpu.wgpuDeviceCreateShaderModule(context_.device(), &code),
                                  {context_.resources(), Resource::kOtherObjects});
  });
  pending.module = pending.own_module.get();
  if (!kernel.takes_ranges) modules_.emplace(kernel.code, std::move(pending.own_module));
  return pending;
}

void Pipelines::compile(std::span<const Pending> round) {
  std::vector<Pipeline> made(round.size());
  const auto make = [&](size_t index) { made[index] = create(round[index]); };
  // A device has one stack of error scopes for all threads.
  context_.checked("compile a kernel", [&] {
    if constexpr (kHasThreads) {
      ThreadPool(static_cast<int>(round.size()), host_loop_).for_each(round.size(), make);
    } else {
      make(0);
    }
  });
  for (size_t index = 0; index < round.size(); ++index)
    pipelines_.emplace(*round[index].kernel, std::move(made[index]));
}

Pipeline Pipelines::create(const Pending& pending) const {
  const gpu::WgslInterface& wgsl = *pending.wgsl;
  std::array<std::string, gpu::kConstantCount> keys;
  std::vector<WGPUConstantEntry> constants;
  for (size_t id = 0; id < keys.size(); ++id) {
    if (!wgsl.constants[id]) continue;
    const int32_t value = pending.kernel->constants.at(id);
    constants.push_back(
        {.key = view_of(keys.at(id) = std::to_string(id)),
         .value = wgsl.unsigned_constants[id] ? static_cast<double>(static_cast<uint32_t>(value)) : value});
  }
  const WGPUComputePipelineDescriptor descriptor{.label = view_of(pending.kernel->code),
                                                 .layout = pending.layouts->whole.get(),
                                                 .compute = {.module = pending.module,
                                                             .entryPoint = view_of("main"),
                                                             .constantCount = constants.size(),
                                                             .constants = constants.data()}};
  const Functions& wgpu = context_.wgpu();
  return {.source = &wgsl,
          .handle = wgpu.own(wgpu.wgpuDeviceCreateComputePipeline(context_.device(), &descriptor),
                             {context_.resources(), Resource::kPipelines}),
          .layout = pending.layouts->group.get()};
}

}  // namespace mf::webgpu
