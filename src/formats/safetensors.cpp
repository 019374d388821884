#include "formats/safetensors.h"

#include <nlohmann/json.hpp>

#include "formats/cursor.h"
#include "formats/stored_type.h"

namespace mf {
namespace {

using Json = nlohmann::json;

// A hundred thousand tensors. Parsed, a header takes many times its size.
constexpr uint64_t kMaxHeaderBytes = uint64_t{1} << 24;

constexpr std::pair<std::string_view, StoredType> kTypes[] = {
    {"F64", StoredType::kFloat64},   {"F32", StoredType::kFloat32}, {"F16", StoredType::kFloat16},
    {"BF16", StoredType::kBfloat16}, {"I64", StoredType::kInt64},   {"I32", StoredType::kInt32},
    {"I16", StoredType::kInt16},     {"I8", StoredType::kInt8},     {"U32", StoredType::kUint32},
    {"U16", StoredType::kUint16},    {"U8", StoredType::kUint8},    {"BOOL", StoredType::kBool},
};

StoredType read_type(const Json& entry) {
  const auto found = entry.find("dtype");
  if (found == entry.end() || !found->is_string()) fail(Fault::kInvalidModel, "it has no 'dtype'");
  const auto& given = found->get_ref<const std::string&>();
  for (const auto& [name, type] : kTypes) {
    if (name == given) return type;
  }
  fail(Fault::kUnsupported, "the type ", given, " is not supported");
}

std::vector<int64_t> read_counts(const Json& entry, const char* key) {
  const auto found = entry.find(key);
  if (found == entry.end() || !found->is_array()) fail(Fault::kInvalidModel, "it has no list '", key, "'");
  std::vector<int64_t> counts;
  for (const Json& count : *found) {
    if (!count.is_number_unsigned() || count.get<uint64_t>() > INT64_MAX)
      fail(Fault::kInvalidModel, "'", key, "' must hold whole numbers that are not negative");
    counts.push_back(count.get<int64_t>());
  }
  return counts;
}

}  // namespace

Weights read_safetensors(std::span<const std::byte> file) {
  Cursor cursor(file, 0);
  const uint64_t header_bytes = cursor.number(8, "the header");
  if (header_bytes > kMaxHeaderBytes)
    fail(Fault::kUnsupported, "the header has ", header_bytes, " bytes; the limit is ", kMaxHeaderBytes);
  const Json header = Json::parse(cursor.characters(header_bytes, "the header"), nullptr, false);
  if (!header.is_object()) fail(Fault::kInvalidModel, "the header is not a JSON object");
  const std::span<const std::byte> data = file.subspan(8 + header_bytes);

  Weights weights;
  uint64_t total_bytes = 0;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name == "__metadata__") continue;
    weights[name] = naming_failures("tensor '" + name + "'", [&] {
      const std::vector<int64_t> range = read_counts(entry, "data_offsets");
      if (range.size() != 2 || range[0] > range[1]) fail(Fault::kInvalidModel, "'data_offsets' is no range");
      const auto bytes = Cursor(data, range[0]).bytes(range[1] - range[0], "its data");
      total_bytes += bytes.size();
      if (total_bytes > kMaxSharing * file.size())
        fail(Fault::kInvalidModel, "the tensors are far larger than the file");
      return std::make_shared<const Tensor>(
          decode_tensor(read_type(entry), read_counts(entry, "shape"), bytes));
    });
  }
  return weights;
}

}  // namespace mf
