#include "import/stored_type.h"

#include <bit>

#include "base/error.h"
#include "import/limits.h"

namespace mf {
namespace {

static_assert(std::endian::native == std::endian::little);

struct Description {
  const char* name;
  int bits = 0;
  ElementType held = ElementType::kFloat32;
};

constexpr Description kDescriptions[] = {
    {"undefined"},
    {"float32", 32},
    {"uint8", 8, ElementType::kUint8},
    {"int8", 8, ElementType::kInt8},
    {"uint16", 16, ElementType::kInt32},
    {"int16", 16, ElementType::kInt32},
    {"int32", 32, ElementType::kInt32},
    {"int64", 64, ElementType::kInt64},
    {"string"},
    {"bool", 8, ElementType::kBool},
    {"float16", 16, ElementType::kFloat16},
    {"float64", 64},
    {"uint32", 32, ElementType::kInt64},
    {"uint64"},
    {"complex64"},
    {"complex128"},
    {"bfloat16", 16},
    {"float8e4m3fn"},
    {"float8e4m3fnuz"},
    {"float8e5m2"},
    {"float8e5m2fnuz"},
    {"uint4", 4, ElementType::kUint8},
    {"int4", 4, ElementType::kInt8},
    {"float4e2m1"},
    {"float8e8m0"},
    {"uint2"},
    {"int2"},
};

const Description* describe(StoredType type) {
  const auto number = static_cast<uint64_t>(type);
  return number < std::size(kDescriptions) ? &kDescriptions[number] : nullptr;
}

void unpack_nibbles(std::span<const std::byte> from, std::vector<std::byte>& to, bool is_signed) {
  const int sign = is_signed ? 8 : 0;
  for (size_t i = 0; i < to.size(); ++i) {
    const int nibble = (std::to_integer<int>(from[i / 2]) >> (i % 2 * 4)) & 15;
    to[i] = static_cast<std::byte>((nibble ^ sign) - sign);
  }
}

}  // namespace

std::string to_string(StoredType type) {
  return describe(type) != nullptr ? describe(type)->name : text("type ", static_cast<int64_t>(type));
}

int bits_of(StoredType type) { return describe(type) != nullptr ? describe(type)->bits : 0; }

std::optional<ElementType> held_type(StoredType type) {
  return bits_of(type) != 0 ? std::optional(describe(type)->held) : std::nullopt;
}

std::optional<ElementType> exact_type(StoredType type) {
  const std::optional<ElementType> held = held_type(type);
  return held && to_string(*held) == to_string(type) ? held : std::nullopt;
}

uint64_t stored_bytes(StoredType type, const Shape& shape) {
  if (shape.size() > kMaxRank)
    fail(Fault::kUnsupported, "its rank is ", shape.size(), "; the limit is ", kMaxRank);
  const int64_t count = element_count(shape);
  if (count > kMaxTensorElements) {
    fail(Fault::kUnsupported, to_string(shape), " has ", count, " elements; the limit is ",
         kMaxTensorElements);
  }
  return (static_cast<uint64_t>(count) * bits_of(type) + 7) / 8;
}

Tensor decode_tensor(StoredType type, Shape shape, std::span<const std::byte> bytes) {
  if (const uint64_t needed = stored_bytes(type, shape); bytes.size() != needed) {
    fail(Fault::kInvalidModel, "it has ", bytes.size(), " bytes, but ", to_string(type), " ",
         to_string(shape), " needs ", needed);
  }
  Tensor tensor{describe(type)->held, std::move(shape)};
  std::vector<std::byte>& held = tensor.bytes;
  if (exact_type(type) && type != StoredType::kBool) {
    held.assign(bytes.begin(), bytes.end());
    return tensor;
  }
  held.resize(element_count(tensor.shape) * size_of(tensor.type));
  switch (type) {
    case StoredType::kBool: convert_all<uint8_t, bool>(bytes, held); break;
    case StoredType::kUint16: convert_all<uint16_t, int32_t>(bytes, held); break;
    case StoredType::kInt16: convert_all<int16_t, int32_t>(bytes, held); break;
    case StoredType::kUint32: convert_all<uint32_t, int64_t>(bytes, held); break;
    case StoredType::kFloat64: convert_all<double, float>(bytes, held); break;
    case StoredType::kBfloat16:
      convert_all<uint16_t, uint32_t>(bytes, held, [](uint32_t upper) { return upper << 16; });
      break;
    default: unpack_nibbles(bytes, held, type == StoredType::kInt4);
  }
  return tensor;
}

}  // namespace mf
