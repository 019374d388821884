// Writes TZA files, sound or damaged, so that the reader's tests need no real weights.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "import/model.h"

namespace mf::test {

struct TzaRecord {
  std::string name;
  Tensor tensor;
  std::string layout = tensor.shape.size() == 4 ? "oihw" : "x";
  char type = tensor.type == ElementType::kFloat16 ? 'h' : 'f';
};

std::vector<std::byte> write_tza(const std::vector<TzaRecord>& records);

// The tensors of one of the standard files.
std::vector<TzaRecord> standard_records(const std::string& name);

}  // namespace mf::test
