#include "backends/cpu/launch_context.h"

namespace mf::cpu {

std::byte* RunContext::address(const PlanValue& value) const {
  // Steps only read constants.
  if (value.constant) return const_cast<std::byte*>(value.constant->bytes.data());
  if (!value.is_bound_tensor()) return blocks[1 + value.allocation.buffer].data() + value.allocation.offset;
  const TensorMemory& tensor = bindings[value.binding].tensor;
  return tensor.buffer ? HostBuffer::data_of(*tensor.buffer) + tensor.offset : tensor.host;
}

Pixels OperandView::pixels() const {
  const auto at = [](std::byte* base, const Image& image) {
    return Pixels{base + image.offset, image.extent,       image.channels,
                  image.type,          image.pixel_stride, image.row_stride};
  };
  if (value_.binding < 0)
    return at(bytes(), dense_image(value_.extent, value_.channels, ElementType::kFloat32));
  const Image& image = binding().image;
  return at(image.buffer ? HostBuffer::data_of(*image.buffer) : image.host, image);
}

}  // namespace mf::cpu
