#include "import/onnx/tensors.h"

#include <charconv>

#include "base/error.h"
#include "import/limits.h"

namespace mf::onnx {
namespace {

enum TensorField : uint64_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kTensorName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUint64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

// As in NumPy. Up to here, a message gives the rank; a model with such an input even loads.
constexpr size_t kMostAxes = 64;

uint64_t read_count(const std::string& key, const std::string& digits) {
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || end != digits.data() + digits.size())
    fail(Fault::kInvalidModel, "its ", key, " '", digits, "' is not a count of bytes");
  return count;
}

std::vector<std::byte> read_external(Bytes message, uint64_t needed, ExternalData& external) {
  constexpr size_t kMostEntries = 16;  // ONNX defines five keys.
  std::string location;
  uint64_t offset = 0;
  for (const Bytes entry : find_messages(message, kExternalData, kMostEntries, "keys of external data")) {
    const std::string key = find_name(entry, 1);
    const std::string value = find_name(entry, 2);
    if (key == "location") location = value;
    if (key == "offset") offset = read_count(key, value);
    if (key == "length" && read_count(key, value) != needed)
      fail(Fault::kInvalidModel, "its external data has ", value, " bytes, but its shape needs ", needed);
  }
  return external.read(location, offset, needed);
}

// The lists of numbers, as the bytes that raw data would have.
std::vector<std::byte> read_lists(Bytes message, StoredType type) {
  const int size = (bits_of(type) + 7) / 8;
  std::vector<std::byte> bytes;
  std::vector<int64_t> integers;
  while (const auto field = Field::take(message)) {
    const uint64_t number = field->number();
    if (number == kFloatData || number == kDoubleData) {
      const Bytes elements = field->fixed_elements(number == kFloatData ? 4 : 8);
      bytes.insert(bytes.end(), elements.begin(), elements.end());
    } else if (number == kInt32Data || number == kInt64Data || number == kUint64Data) {
      integers.clear();
      field->append_integers(integers, kMaxTensorElements, "elements");
      for (const int64_t integer : integers) {
        for (int i = 0; i < size; ++i) bytes.push_back(static_cast<std::byte>(integer >> (8 * i)));
      }
    }
  }
  return bytes;
}

void read_extents(Bytes shape, Declaration& result) {
  const std::vector<Bytes> axes = find_messages(shape, 1, kMostAxes, "axes on a value");
  if (axes.size() > kMaxRank) {
    result.lack = text("of rank ", axes.size(), ", above the limit of ", kMaxRank);
    return;
  }
  result.port.has_rank = true;
  for (const Bytes axis : axes) {
    const auto extent = find_field(axis, 1);
    const bool is_free = !extent || extent->integer() < 0;
    const std::string name = is_free ? find_name(axis, 2) : "";
    result.port.shape.push_back(is_free ? kFreeExtent : extent->integer());
    // Converters write these for every extent that they do not know, equal or not.
    result.port.extent_names.push_back(name == "?" || name == "None" || name == "-1" ? "" : name);
  }
}

}  // namespace

std::string tensor_name(Bytes message) { return find_name(message, kTensorName); }

FileTensor read_tensor(Bytes message, ExternalData& external) {
  const auto type = static_cast<StoredType>(find_integer(message, kDataType));
  if (!held_type(type)) return {type, std::make_shared<const Tensor>(Tensor{.shape = {0}})};
  Shape shape;
  for (Bytes rest = message; const auto field = Field::take(rest);) {
    if (field->number() == kDims) field->append_integers(shape, kMostAxes, "axes");
  }
  const uint64_t needed = stored_bytes(type, shape);
  Bytes bytes = find_message(message, kRawData);
  std::vector<std::byte> gathered;
  if (const bool is_external = find_integer(message, kDataLocation) != 0; is_external || bytes.empty()) {
    gathered = is_external ? read_external(message, needed, external) : read_lists(message, type);
    bytes = gathered;
  }
  return {type, std::make_shared<const Tensor>(decode_tensor(type, std::move(shape), bytes))};
}

Declaration read_declaration(Bytes message) {
  Declaration result{{.name = find_name(message, 1), .has_rank = false}};
  const Bytes type = find_message(message, 2);
  for (const auto& [number, kind] :
       {std::pair{4, "a sequence"}, {5, "a map"}, {8, "sparse"}, {9, "optional"}}) {
    if (find_field(type, number)) result.lack = kind;
  }
  const Bytes tensor = find_message(type, 1);
  const auto stored = static_cast<StoredType>(find_integer(tensor, 1));
  if (const auto exact = exact_type(stored)) {
    result.port.type = *exact;
  } else if (stored != StoredType{}) {
    result.lack = to_string(stored);
  }
  if (const auto shape = find_field(tensor, 2)) read_extents(shape->bytes(), result);
  return result;
}

}  // namespace mf::onnx
