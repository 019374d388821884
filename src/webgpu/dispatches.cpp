#include "webgpu/dispatches.h"

#include "base/error.h"

namespace mf::webgpu {

Dispatches::Dispatches(const Services& services, Account& account, size_t capacity, size_t copies)
    : context_(*services.context),
      textures_(services.pipelines->textures()),
      capacity_(capacity),
      uniforms_(context_.create_buffer(account, uint64_t{copies} * capacity * sizeof(PaddedParameters),
                                       WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst)),
      never_read_(context_.create_storage(account, kWidestElement)),
      never_written_(context_.create_storage(account, kWidestElement)) {
  dispatches_.reserve(capacity);
  parameters_.reserve(capacity);
}

BoundKernel Dispatches::bind(const Pipeline& pipeline, const Slots& slots) const {
  std::array<WGPUBindGroupEntry, gpu::kSlotCount + 1> entries{
      {{.binding = gpu::kSlotCount, .buffer = uniforms_.get(), .size = sizeof(gpu::Parameters)}}};
  size_t count = 1;
  for (const auto [number, is_written] : pipeline.slots) {
    Reach reach = slots.at(number);
    if (reach.buffer == nullptr)
      reach = {(is_written ? never_written_ : never_read_).get(), 0, kWidestElement};
    entries.at(count++) = {
        .binding = number, .buffer = reach.buffer, .offset = reach.offset, .size = reach.bytes};
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipeline.layout.get(), .entryCount = count, .entries = entries.data()};
  const Functions& wgpu = context_.wgpu();
  BoundKernel bound{&pipeline, wgpu.own(wgpu.wgpuDeviceCreateBindGroup(context_.device(), &descriptor))};

  TextureSlots textures;
  for (size_t slot = 0; slot < textures.size(); ++slot) textures[slot] = slots[slot].texture;
  if (std::ranges::any_of(textures, &Borrowed::is_texture)) bound.textures = textures_.bind(textures);
  return bound;
}

void Dispatches::clear() {
  dispatches_.clear();
  parameters_.clear();
}

void Dispatches::add(const BoundKernel& kernel, const gpu::Parameters& parameters,
                     std::array<uint32_t, 3> groups) {
  if (is_full())
    fail(Fault::kUnsupported, "the job takes more than ", capacity_,
         " dispatches; record it in slices or ranges");
  dispatches_.push_back({&kernel, groups});
  parameters_.push_back({parameters});
}

void Dispatches::encode(WGPUCommandEncoder encoder, size_t copy,
                        const WGPUComputePassTimestampWrites* timestamps) const {
  const Functions& wgpu = context_.wgpu();
  auto offset = static_cast<uint32_t>(copy * capacity_ * sizeof(PaddedParameters));
  if (!parameters_.empty()) {
    wgpu.wgpuQueueWriteBuffer(context_.queue(), uniforms_.get(), offset, parameters_.data(),
                              std::span(parameters_).size_bytes());
  }
  const WGPUComputePassDescriptor descriptor{.label = view_of("Midframe"), .timestampWrites = timestamps};
  const auto pass = wgpu.own(wgpu.wgpuCommandEncoderBeginComputePass(encoder, &descriptor));
  for (const auto& [kernel, groups] : dispatches_) {
    wgpu.wgpuComputePassEncoderSetPipeline(pass.get(), kernel->pipeline->handle.get());
    wgpu.wgpuComputePassEncoderSetBindGroup(pass.get(), 0, kernel->buffers.get(), 1, &offset);
    if (kernel->pipeline->has_textures) {
      wgpu.wgpuComputePassEncoderSetBindGroup(
          pass.get(), 1, kernel->textures ? kernel->textures.get() : textures_.stand_ins(), 0, nullptr);
    }
    wgpu.wgpuComputePassEncoderDispatchWorkgroups(pass.get(), groups[0], groups[1], groups[2]);
    offset += sizeof(PaddedParameters);
  }
  wgpu.wgpuComputePassEncoderEnd(pass.get());
}

}  // namespace mf::webgpu
