#include "backends/gpu/standard_shape.h"

#include <bit>
#include <cstring>
#include <random>

#include "base/half.h"

namespace mf::gpu {
namespace {

template <class Value>
std::vector<int32_t> words_of(const std::vector<Value>& values) {
  std::vector<int32_t> words(values.size() * sizeof(Value) / sizeof(int32_t));
  std::memcpy(words.data(), values.data(), std::span(values).size_bytes());
  return words;
}

template <class Convert>
std::vector<int32_t> words_of(const std::vector<int>& values, const Convert& convert) {
  std::vector<decltype(convert(0))> converted;
  converted.reserve(values.size());
  for (const int value : values) converted.push_back(convert(value));
  return words_of(converted);
}

}  // namespace

// The kernels' staging and their tiles are laid out for these.
bool StandardShape::fits_kernels() const {
  const auto is_side = [](int side, int most) {
    return side >= 8 && side <= most && std::has_single_bit(static_cast<unsigned>(side));
  };
  return is_side(rows, 16) && is_side(columns, 16) && is_side(depth, kind == Kind::kBytes ? 32 : 16) &&
         is_side(lanes, 64) && lanes <= 4 * rows && lane_sums() >= 2 && lane_sums() <= 8;
}

std::string StandardShape::suffix() const {
  return kind == Kind::kBytes ? "_int8" : kind == Kind::kHalfSums ? "_half_sums" : "";
}

void StandardShape::specialize(Kernel& kernel) const {
  kernel.subgroup_size = lanes;
  kernel.constants[kMatrixRows] = rows;
  kernel.constants[kMatrixColumns] = columns;
  kernel.constants[kMatrixDepth] = depth;
  kernel.constants[kMatrixLanes] = lanes;
  kernel.constants[kMatrixKind] = static_cast<int>(kind);
}

std::optional<StandardShape> StandardShape::of(const Kernel& kernel) {
  const auto& given = kernel.constants;
  if (given[kMatrixLanes] == 0) return std::nullopt;
  return StandardShape{given[kMatrixRows], given[kMatrixColumns], given[kMatrixDepth], given[kMatrixLanes],
                       static_cast<Kind>(given[kMatrixKind])};
}

MatrixProbe make_probe(const StandardShape& shape) {
  const bool has_bytes = shape.kind == StandardShape::Kind::kBytes;
  // Two blocks of 16 rows of 32 bytes. The halves are small enough for exact sums in fp16.
  const int pitch = has_bytes ? 32 : 16;
  const int right = 16 * pitch;
  std::vector<int> factors(2 * static_cast<size_t>(right));
  std::minstd_rand
      random;  // NOLINT(*-random-generator-seed,cert-msc32-c,cert-msc51-cpp): any pattern will do.
  for (int& factor : factors)
    factor = has_bytes ? static_cast<int>(random() % 256) - 128 : static_cast<int>(random() % 9) - 4;

  std::vector<int> sums;
  for (int i = 0; i < shape.subgroups() * shape.rows * shape.columns; ++i) {
    const int row = i / shape.columns % shape.rows;
    const int column = i % shape.columns;
    int& sum = sums.emplace_back();
    for (int k = 0; k < shape.depth; ++k) {
      int rights = factors[right + column * pitch + k];
      if (!has_bytes)
        rights += factors[right + k * pitch + column] + factors[right + column * shape.depth + k];
      sum += factors[row * pitch + k] * rights;
    }
  }
  if (has_bytes) return {words_of(factors, [](int value) { return static_cast<int8_t>(value); }), sums};
  const auto to_half = [](int value) { return float_to_half(static_cast<float>(value)); };
  return {words_of(factors, to_half),
          shape.kind == StandardShape::Kind::kHalfSums
              ? words_of(sums, to_half)
              : words_of(sums, [](int value) { return static_cast<float>(value); })};
}

}  // namespace mf::gpu
