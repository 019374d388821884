#include "import/onnx/wire.h"

#include <istream>

#include "import/limits.h"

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

void Field::append_integers(std::vector<int64_t>& list, size_t most, const char* what) const {
  const auto append = [&](uint64_t value) {
    check_room(list.size(), most, what);
    list.push_back(static_cast<int64_t>(value));
  };
  if (kind_ == Kind::kVarint) return append(value_);
  for (Bytes rest = bytes(); !rest.empty();) append(take_varint(rest));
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
  return checked_name(text_of(find_message(message, number)));
}

int64_t find_integer(Bytes message, uint64_t number) {
  const auto field = find_field(message, number);
  return field ? field->integer() : 0;
}

std::vector<Bytes> find_messages(Bytes message, uint64_t number, size_t most, const char* what) {
  std::vector<Bytes> messages;
  while (const auto field = Field::take(message)) {
    if (field->number() != number) continue;
    check_room(messages.size(), most, what);
    messages.push_back(field->bytes());
  }
  return messages;
}

void walk_messages(std::istream& file, uint64_t bytes, const std::function<bool(uint64_t, uint64_t)>& visit) {
  // Seeking throws away what the stream has buffered.
  constexpr uint64_t kWorthSeeking = 8192;
  const auto read_varint = [&]() -> std::optional<uint64_t> {
    uint64_t value = 0;
    for (int shift = 0, byte = 0; shift < 64 && bytes > 0 && (byte = file.get()) >= 0; shift += 7) {
      --bytes;
      value |= static_cast<uint64_t>(byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    return std::nullopt;
  };
  while (const std::optional<uint64_t> tag = read_varint()) {
    const std::optional<uint64_t> length = read_varint();
    const bool is_message = (*tag & 7) == 2;
    if (*tag < 8 || !length || (!is_message && (*tag & 7) != 0)) return;
    if (!is_message) continue;
    if (*length > std::min<uint64_t>(bytes, kMaxModelBytes) || visit(*tag >> 3, *length)) return;
    bytes -= *length;
    const auto distance = static_cast<std::streamoff>(*length);
    *length < kWorthSeeking ? file.ignore(distance) : file.seekg(distance, std::ios::cur);
  }
}

}  // namespace mf::onnx
