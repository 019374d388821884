#include "api/cuda/arrays.h"

#include "api/boundary.h"
#include "api/images.h"

namespace mf::api {

CudaBridge& bridge_of(const mf_device& device) {
  if (device.host != mf_device::Host::kCuda)
    fail(Fault::kInvalidArgument, "the device is ", device.device->info().id,
         ", but must be opened as cuda:N");
  return static_cast<CudaBridge&>(*device.own_frames);
}

mf_buffer* CudaArrays::stage_array(cuda::Copy outward, const std::byte* first, uint64_t bytes, Use use) {
  using cuda::MemoryKind;
  const MemoryKind kind = first != nullptr ? job_.context().kind_of(first, bytes) : MemoryKind::kPageable;
  if (kind == MemoryKind::kPageable) {
    if (timing_ == Timing::kBlocking) return nullptr;
    fail(Fault::kInvalidArgument,
         "an enqueued job needs its data in CUDA's device, managed or pinned memory");
  }
  outward.touches_host = kind == MemoryKind::kPinned;
  CudaBridge::Staging& room = job_.stage(std::move(outward), use != Use::kWrite, use != Use::kRead);
  staged_.push_back(&room);
  return &room.buffer;
}

void CudaArrays::stage(const mf_image*& image, const char* name, Use use) {
  if (image == nullptr) return;
  const mf_image given = read_struct(image, name);
  const bool has_pointer = given.data != nullptr && given.buffer == nullptr;
  const Image laid_out = has_pointer ? read_host_image(image, name) : Image{};
  mf_buffer* buffer = naming_failures(text("the ", name, " image"), [&] {
    return stage_array({.target = laid_out.host + laid_out.offset,
                        .element_bytes = laid_out.pixel_bytes(),
                        .axes = {{given.height, laid_out.row_stride}, {given.width, laid_out.pixel_stride}}},
                       has_pointer ? laid_out.host + laid_out.first_byte() : nullptr,
                       laid_out.end_byte() - laid_out.first_byte(), use);
  });
  if (buffer == nullptr) return;
  image = &images_.emplace_back(mf_image{.struct_size = sizeof(mf_image),
                                         .buffer = buffer,
                                         .width = given.width,
                                         .height = given.height,
                                         .channels = given.channels,
                                         .type = given.type});
}

std::vector<mf_tensor> CudaArrays::stage(const mf_tensor* first, size_t count, const char* name, Use use) {
  std::vector<mf_tensor> tensors;
  for (size_t i = 0; i < count; ++i) {
    mf_tensor& tensor = tensors.emplace_back(read_struct_at(first, i, name));
    tensor.struct_size = sizeof(tensor);
    if (tensor.bytes == 0) continue;
    naming_failures("the tensor '" + required_text(tensor.name, "a tensor's name") + "'", [&] {
      if (tensor.offset > uint64_t{kMaxDistance} || tensor.bytes > uint64_t{kMaxDistance})
        fail(Fault::kInvalidArgument, "its offset or its size exceeds ", kMaxDistance, " bytes");
      const bool has_pointer = tensor.data != nullptr && tensor.buffer == nullptr;
      std::byte* start = has_pointer ? static_cast<std::byte*>(tensor.data) + tensor.offset : nullptr;
      mf_buffer* buffer = stage_array({.target = start, .element_bytes = static_cast<int64_t>(tensor.bytes)},
                                      start, tensor.bytes, use);
      if (buffer == nullptr) return;
      tensor.data = nullptr;
      tensor.buffer = buffer;
      tensor.offset = 0;
    });
  }
  return tensors;
}

ExternalResource CudaArrays::borrow(const mf_buffer* buffer) const {
  const auto found = std::ranges::find(staged_, buffer, [](const auto* room) { return &room->buffer; });
  return {.handle = found != staged_.end() ? (*found)->handle : 0};
}

Image CudaArrays::borrow(const mf_image* image, const char* name) const {
  const mf_image& staged = required(image, name);
  Image dense = checked_dense_image({staged.width, staged.height}, staged.channels, staged.type);
  dense.external = borrow(staged.buffer);
  return dense;
}

}  // namespace mf::api
