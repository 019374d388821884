#include "backends/gpu/webgpu/bind_sets.h"

namespace mf::webgpu {
namespace {

// Dawn wants room for a whole matrix in any binding that a kernel could load one from.
constexpr uint64_t kStandInBytes = 1024;

}  // namespace

BindSets::BindSets(Context& context, ResourceGroup& resources, const Textures& textures,
                   const gpu::BindSetCounts& counts)
    : context_(context),
      textures_(textures),
      sets_(counts.sets),
      bytes_a_copy_(counts.dispatches * sizeof(PaddedParameters)),
      uniforms_(context.create_buffer(resources, counts.copies * bytes_a_copy_,
                                      WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)),
      never_read_(context.create_buffer(resources, kStandInBytes, WGPUBufferUsage_Storage)),
      never_written_(context.create_buffer(resources, kStandInBytes, WGPUBufferUsage_Storage)) {
  parameters_.reserve(counts.dispatches);
}

void BindSets::write(size_t set, const gpu::Pipeline& pipeline, const gpu::Descriptors& descriptors) {
  const auto& compiled = static_cast<const Pipeline&>(pipeline);
  std::array<WGPUBindGroupEntry, gpu::kSlotCount + 1> entries{
      {{.binding = gpu::kSlotCount, .buffer = uniforms_.get(), .size = sizeof(PaddedParameters)}}};
  size_t count = 1;
  for (uint32_t slot = 0; slot < gpu::kSlotCount; ++slot) {
    if (!compiled.source->slots[slot]) continue;
    const gpu::BufferView& view = descriptors[slot].buffer;
    const Owned<WGPUBuffer>& stand_in = compiled.source->written_slots[slot] ? never_written_ : never_read_;
    entries.at(count++) = {.binding = slot,
                           .buffer = view.handle != 0 ? buffer_of(view) : stand_in.get(),
                           .offset = view.offset,
                           .size = view.handle != 0 ? view.bytes : kStandInBytes};
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = compiled.layout, .entryCount = count, .entries = entries.data()};
  const Functions& wgpu = context_.wgpu();
  sets_[set] = {wgpu.own(wgpu.wgpuDeviceCreateBindGroup(context_.device(), &descriptor))};
  if (std::ranges::any_of(descriptors, [](const gpu::Descriptor& given) { return given.texture.is_texture; }))
    sets_[set].textures = textures_.bind(descriptors);
}

void BindSets::start(size_t copy) {
  start_ = copy * bytes_a_copy_;
  parameters_.clear();
}

void BindSets::set(WGPUComputePassEncoder pass, const Pipeline& pipeline, size_t set,
                   const gpu::ParameterWords& parameters, const gpu::GroupRange& groups) {
  const Functions& wgpu = context_.wgpu();
  const auto offset = static_cast<uint32_t>(start_ + std::span(parameters_).size_bytes());
  parameters_.push_back({parameters, groups.first});
  const auto& [buffers, textures] = sets_[set];
  wgpu.wgpuComputePassEncoderSetBindGroup(pass, 0, buffers.get(), 1, &offset);
  if (pipeline.source->has_textures)
    wgpu.wgpuComputePassEncoderSetBindGroup(pass, 1, textures ? textures.get() : textures_.stand_ins(), 0,
                                            nullptr);
}

void BindSets::write_parameters() const {
  if (parameters_.empty()) return;
  context_.wgpu().wgpuQueueWriteBuffer(context_.queue(), uniforms_.get(), start_, parameters_.data(),
                                       std::span(parameters_).size_bytes());
}

}  // namespace mf::webgpu
