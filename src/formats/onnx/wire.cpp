#include "formats/onnx/wire.h"

#include "base/error.h"
#include "formats/limits.h"

namespace mf::onnx {
namespace {

Bytes take_bytes(Bytes& rest, uint64_t count) {
  if (count > rest.size())
    fail(Fault::kInvalidModel, "truncated: a field needs ", count, " bytes, but ", rest.size(), " are left");
  const Bytes taken = rest.first(count);
  rest = rest.subspan(count);
  return taken;
}

uint64_t take_varint(Bytes& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = std::to_integer<uint64_t>(take_bytes(rest, 1)[0]);
    value |= (byte & 0x7F) << shift;
    if (byte < 0x80) return value;
  }
  fail(Fault::kInvalidModel, "damaged: a number has more than 64 bits");
}

template <class Item>
std::vector<Item> find_all(Bytes message, uint64_t number, size_t most, Item (Field::*read)() const) {
  std::vector<Item> items;
  while (const auto field = Field::take(message)) {
    if (field->number() != number) continue;
    if (items.size() == most) fail(Fault::kUnsupported, "a list has more entries than the limit of ", most);
    items.push_back(((*field).*read)());
  }
  return items;
}

}  // namespace

std::optional<Field> Field::take(Bytes& message) {
  if (message.empty()) return std::nullopt;
  const uint64_t tag = take_varint(message);
  Field field;
  field.number_ = tag >> 3;
  field.kind_ = static_cast<Kind>(tag & 7);
  if (field.number_ == 0) fail(Fault::kInvalidModel, "damaged: a field has the number 0");
  switch (field.kind_) {
    case Kind::kVarint: field.value_ = take_varint(message); break;
    case Kind::kFixed64: field.bytes_ = take_bytes(message, 8); break;
    case Kind::kFixed32: field.bytes_ = take_bytes(message, 4); break;
    case Kind::kBytes: field.bytes_ = take_bytes(message, take_varint(message)); break;
    default: fail(Fault::kInvalidModel, "damaged: a field has the unknown wire type ", tag & 7);
  }
  return field;
}

void Field::expect(Kind kind) const {
  if (kind_ != kind) fail(Fault::kInvalidModel, "damaged: field ", number_, " has the wrong wire type");
}

int64_t Field::integer() const {
  expect(Kind::kVarint);
  return static_cast<int64_t>(value_);
}

Bytes Field::bytes() const {
  expect(Kind::kBytes);
  return bytes_;
}

std::string Field::name() const {
  if (bytes().size() > kMaxNameBytes)
    fail(Fault::kUnsupported, "a name has ", bytes_.size(), " bytes; the limit is ", kMaxNameBytes);
  std::string result(reinterpret_cast<const char*>(bytes_.data()), bytes_.size());
  // Callers see names as C strings.
  if (result.find('\0') != std::string::npos) fail(Fault::kInvalidModel, "damaged: a name holds a zero byte");
  return result;
}

void Field::append_integers(std::vector<int64_t>& list) const {
  if (kind_ == Kind::kVarint) return list.push_back(integer());
  for (Bytes rest = bytes(); !rest.empty();) list.push_back(static_cast<int64_t>(take_varint(rest)));
}

Bytes Field::fixed_elements(size_t size) const {
  if (kind_ != Kind::kBytes) expect(size == 4 ? Kind::kFixed32 : Kind::kFixed64);
  if (bytes_.size() % size != 0) fail(Fault::kInvalidModel, "damaged: a list ends within a number");
  return bytes_;
}

std::optional<Field> find_field(Bytes message, uint64_t number) {
  std::optional<Field> found;
  while (const auto field = Field::take(message)) {
    if (field->number() == number) found = field;
  }
  return found;
}

Bytes find_message(Bytes message, uint64_t number) {
  const auto field = find_field(message, number);
  return field ? field->bytes() : Bytes();
}

std::string find_name(Bytes message, uint64_t number) {
  const auto field = find_field(message, number);
  return field ? field->name() : "";
}

int64_t find_integer(Bytes message, uint64_t number) {
  const auto field = find_field(message, number);
  return field ? field->integer() : 0;
}

std::vector<Bytes> find_messages(Bytes message, uint64_t number, size_t most) {
  return find_all(message, number, most, &Field::bytes);
}

std::vector<std::string> find_names(Bytes message, uint64_t number, size_t most) {
  return find_all(message, number, most, &Field::name);
}

}  // namespace mf::onnx
