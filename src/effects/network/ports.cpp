#include "effects/network/ports.h"

#include <utility>

#include "base/arithmetic.h"

namespace mf {

uint64_t Port::bytes() const {
  return checked_product(element_count(shape), static_cast<int64_t>(size_of(type)), Fault::kInvalidArgument);
}

bool has_memory(const GivenTensor& tensor) {
  return tensor.memory.host != nullptr || tensor.memory.buffer || tensor.port.bytes() == 0;
}

std::vector<std::byte> read_elements(const GivenTensor& tensor) {
  std::vector<std::byte> bytes(tensor.port.bytes());
  read_bytes(tensor.memory, bytes);
  return bytes;
}

void read_bytes(const TensorMemory& memory, std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  if (memory.buffer) return memory.buffer->read(memory.offset, bytes);
  std::copy_n(memory.host + memory.offset, bytes.size(), bytes.begin());
}

void write_bytes(const TensorMemory& memory, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  if (memory.buffer) return memory.buffer->write(memory.offset, bytes);
  std::ranges::copy(bytes, memory.host + memory.offset);
}

std::vector<const GivenTensor*> match_by_name(const std::vector<Port>& ports,
                                              const std::vector<GivenTensor>& given, const char* role) {
  std::vector<const GivenTensor*> matches(ports.size());
  for (const GivenTensor& tensor : given) {
    if (std::exchange(matches[place_of(ports, tensor.port.name, role)], &tensor) != nullptr)
      fail(Fault::kInvalidArgument, "the ", role, " '", tensor.port.name, "' is given twice");
  }
  return matches;
}

}  // namespace mf
