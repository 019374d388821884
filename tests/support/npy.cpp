#include "support/npy.h"

#include <fstream>
#include <sstream>

#include "base/error.h"

namespace mf::test {

Tensor read_npy(const std::filesystem::path& path) {
  constexpr int kPreambleBytes = 10;
  std::ifstream file(path, std::ios::binary);
  std::string header;
  std::getline(file.ignore(kPreambleBytes), header);
  const auto says = [&](const char* words) { return header.find(words) != std::string::npos; };
  Tensor tensor{says("<f4") ? ElementType::kFloat32 : says("|i1") ? ElementType::kInt8 : ElementType::kUint8};
  std::istringstream extents(header.substr(header.find('(') + 1));
  for (int64_t extent = 0; extents >> extent; extents.ignore()) tensor.shape.push_back(extent);
  tensor.bytes.resize(element_count(tensor.shape) * size_of(tensor.type));
  if (!file.read(reinterpret_cast<char*>(tensor.bytes.data()), std::ssize(tensor.bytes)) ||
      file.peek() != EOF)
    fail(Fault::kIo, "cannot read ", path.string());
  return tensor;
}

Tensor part_of(const Tensor& tensor, int64_t index) {
  const Shape shape(tensor.shape.begin() + 1, tensor.shape.end());
  return tensor.gathered(shape, row_major_strides(shape), index * element_count(shape));
}

}  // namespace mf::test
