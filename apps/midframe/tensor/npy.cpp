#include "tensor/npy.h"

#include <Imath/half.h>

#include <algorithm>
#include <array>
#include <bit>
#include <midframe/midframe.hpp>
#include <utility>

#include "support/failure.h"
#include "support/names.h"

namespace midframe::tool {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;
constexpr size_t kDataAlignment = 64;
// All that version 1 can hold. Only records, which are not read, need more than 256.
constexpr size_t kMaxHeaderBytes = 65535;
constexpr Named<mf_type> kCodes[] = {{"f4", MF_TYPE_FLOAT32}, {"f2", MF_TYPE_FLOAT16}, {"i1", MF_TYPE_INT8},
                                     {"u1", MF_TYPE_UINT8},   {"i4", MF_TYPE_INT32},   {"i8", MF_TYPE_INT64},
                                     {"b1", MF_TYPE_BOOL}};
constexpr std::string_view kReadableCodes[] = {"b1", "i1", "i2", "i4", "i8", "u1",
                                               "u2", "u4", "u8", "f2", "f4", "f8"};

struct Header {
  std::string code = {};  // such as "f4"
  bool is_big_endian = false;
  bool is_fortran_order = false;
  Shape shape = {};

  [[nodiscard]] size_t element_bytes() const { return code[1] - '0'; }
};

// The header is a Python dictionary. Returns what follows the key's colon.
std::string_view value_of(std::string_view dictionary, const char* key) {
  for (const char quote : {'\'', '"'}) {
    const std::string quoted = text(quote, key, quote);
    const size_t place = dictionary.find(quoted);
    if (place == std::string_view::npos) continue;
    const std::string_view rest = trimmed(dictionary.substr(place + quoted.size()));
    if (rest.starts_with(':')) return trimmed(rest.substr(1));
  }
  fail("the .npy header has no '", key, "'");
}

void read_element_type(std::string_view value, Header& header) {
  if (value.empty() || value[0] == '[') fail("holds records, not plain numbers");
  const std::string_view name = value.substr(1, value.find(value[0], 1) - 1);
  header.is_big_endian = name.starts_with('>');
  header.code = name.substr(name.find_first_of("<>|=") == 0 ? 1 : 0);
  if (std::ranges::count(kReadableCodes, header.code) == 0) {
    fail("holds elements of the type '", name,
         "'; only booleans, integers and floats of up to 64 bits are read");
  }
}

Shape read_shape(std::string_view value) {
  const size_t end = value.find(')');
  if (!value.starts_with('(') || end == std::string_view::npos) fail("the .npy header's shape is damaged");
  std::vector<std::string_view> words = split(value.substr(1, end - 1), ",");
  if (trimmed(words.back()).empty()) words.pop_back();
  Shape shape;
  for (std::string_view word : words) {
    if (word.ends_with('L')) word.remove_suffix(1);  // Python 2 wrote long integers so.
    const std::optional<int64_t> extent = parse_number<int64_t>(trimmed(word));
    if (!extent || *extent < 0) fail("the .npy header's shape is damaged");
    shape.push_back(*extent);
  }
  if (shape.size() > MF_MAX_RANK) fail("has ", shape.size(), " axes; the limit is ", MF_MAX_RANK);
  return shape;
}

// Leaves the elements in `file`.
Header take_header(ByteView& file) {
  const auto take = [&](size_t count) {
    if (count > file.size()) fail("the .npy file ends within its header");
    return std::exchange(file, file.subspan(count)).first(count);
  };
  const int version = std::to_integer<int>(take(kLengthOffset)[kMagic.size()]);
  if (version < 1 || version > 3) fail("is a .npy file of version ", version, "; only 1 to 3 are known");
  const size_t length =
      version == 1 ? read_native<uint16_t>(take(2).data()) : read_native<uint32_t>(take(4).data());
  if (length > kMaxHeaderBytes)
    fail("the .npy header has ", length, " bytes; the limit is ", kMaxHeaderBytes);
  const std::string_view dictionary = as_text(take(length));
  Header header;
  read_element_type(value_of(dictionary, "descr"), header);
  header.shape = read_shape(value_of(dictionary, "shape"));
  const std::string_view order = value_of(dictionary, "fortran_order");
  header.is_fortran_order = order.starts_with("True");
  if (!header.is_fortran_order && !order.starts_with("False")) fail("the .npy header's order is damaged");
  return header;
}

void convert_element(const Header& header, const std::byte* source, Array& array, size_t index) {
  const size_t size = header.element_bytes();
  std::array<std::byte, sizeof(uint64_t)> element{};
  std::copy_n(source, size, element.begin());
  if (header.is_big_endian) std::reverse(element.begin(), element.begin() + static_cast<ptrdiff_t>(size));
  const auto bits = std::bit_cast<uint64_t>(element);
  if (header.code[0] == 'f') {
    array.set(index, size == 8   ? std::bit_cast<double>(bits)
                     : size == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                 : imath_half_to_float(static_cast<uint16_t>(bits)));
  } else if (header.code[0] == 'i') {
    const size_t spare_bits = 64 - 8 * size;
    array.set_integer(index, static_cast<int64_t>(bits << spare_bits) >> spare_bits);
  } else if (header.code[0] == 'b') {
    array.set_integer(index, bits != 0 ? 1 : 0);
  } else if (std::in_range<int64_t>(bits)) {
    array.set_integer(index, static_cast<int64_t>(bits));
  } else {
    array.set(index, static_cast<double>(bits));
  }
}

// Where the row-major element `index` lies in a file whose first axis varies fastest.
size_t fortran_position(size_t index, const Shape& shape) {
  size_t position = 0;
  for (size_t axis = shape.size(); axis-- > 0;) {
    position = position * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

}  // namespace

bool is_npy(ByteView file) { return as_text(file).starts_with(kMagic); }

void check_npy_header(ByteView start) {
  const Header header = take_header(start);
  checked_bytes(header.shape, header.element_bytes());
}

Array decode_npy(ByteView file, mf_type type) {
  const Header header = take_header(file);
  const size_t bytes = checked_bytes(header.shape, header.element_bytes());
  if (file.size() != bytes) {
    fail("the shape ", describe(header.shape), " needs ", bytes, " bytes of elements, but there are ",
         file.size());
  }
  const bool is_plain = !header.is_big_endian && !header.is_fortran_order && type != MF_TYPE_BOOL;
  if (is_plain && header.code == name_of(type, kCodes))
    return {type, header.shape, Bytes(file.begin(), file.end())};

  Array array = zeros(type, header.shape);
  for (size_t i = 0, count = array.size(); i < count; ++i) {
    const size_t position = header.is_fortran_order ? fortran_position(i, header.shape) : i;
    convert_element(header, &file[position * header.element_bytes()], array, i);
  }
  return array;
}

Bytes encode_npy(const Array& array) {
  std::string header = text("{'descr': '", midframe::size_of(array.type) == 1 ? '|' : '<',
                            name_of(array.type, kCodes), "', 'fortran_order': False, 'shape': (");
  for (const int64_t extent : array.shape) header += text(extent, ", ");
  header += "), }";
  const size_t used = kLengthOffset + sizeof(uint16_t) + header.size() + 1;
  header += std::string(kDataAlignment - used % kDataAlignment, ' ') + '\n';
  const auto length = static_cast<uint16_t>(header.size());

  Bytes file;
  append(file, as_bytes(text(kMagic, '\1', '\0')));
  append(file, std::as_bytes(std::span(&length, 1)));
  append(file, as_bytes(header));
  append(file, array.bytes);
  return file;
}

}  // namespace midframe::tool
