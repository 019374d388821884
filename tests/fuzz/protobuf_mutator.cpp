// Changes one field of a protocol buffer and keeps the lengths around it true. Blind changes to an ONNX
// file mostly break those, and then never get past the reader.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <random>
#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace {

using Random = std::minstd_rand;

constexpr uint64_t kVarint = 0;
constexpr uint64_t kBytes = 2;
constexpr uint64_t kFixed32 = 5;

struct Field {
  uint64_t tag = 0;
  uint64_t number = 0;
  std::string bytes;

  [[nodiscard]] uint64_t kind() const { return tag & 7; }
};

std::optional<uint64_t> take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

void put_varint(std::string& message, uint64_t value) {
  for (; value >= 0x80; value >>= 7) message += static_cast<char>(value | 0x80);
  message += static_cast<char>(value);
}

// Empty if it is no message.
std::vector<Field> parse(std::string_view rest) {
  std::vector<Field> fields;
  while (!rest.empty()) {
    Field& field = fields.emplace_back(take_varint(rest).value_or(0));
    const std::optional<uint64_t> number = field.kind() == kFixed32 ? 4 : take_varint(rest);
    if (field.tag < 8 || !number) return {};
    field.number = *number;
    if (field.kind() == kVarint) continue;
    if ((field.kind() != kBytes && field.kind() != kFixed32) || *number > rest.size()) return {};
    field.bytes = rest.substr(0, *number);
    rest.remove_prefix(*number);
  }
  return fields;
}

std::string serialise(const std::vector<Field>& fields) {
  std::string message;
  for (const Field& field : fields) {
    put_varint(message, field.tag);
    if (field.kind() != kFixed32)
      put_varint(message, field.kind() == kBytes ? field.bytes.size() : field.number);
    message += field.bytes;
  }
  return message;
}

// Small, or next to a power of two; a quarter are negative.
uint64_t edge_number(Random& random) {
  constexpr int kPowers[] = {5, 8, 15, 16, 20, 24, 30, 31, 32, 40, 48, 62, 63};
  const uint64_t number = random() % 2 == 0
                              ? random() % 10
                              : (uint64_t{1} << kPowers[random() % std::size(kPowers)]) - random() % 2;
  return random() % 4 == 0 ? -number : number;
}

void mutate_bytes(std::string& bytes, Random& random) {
  constexpr float kEdgeFloats[] = {0, -1, 0.5F, 3, 1e-40F, 1e-9F, 3e9F, -1e19F, 3e38F, INFINITY, NAN};
  const auto overwrite = [&](auto value) {
    std::memcpy(&bytes[random() % (bytes.size() / sizeof(value)) * sizeof(value)], &value, sizeof(value));
  };
  if (bytes.empty() || bytes.size() % 4 != 0 || random() % 4 == 0) {
    const size_t size = bytes.size();
    bytes.resize(size + 16);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
  } else if (bytes.size() % 8 == 0 && random() % 3 != 0) {
    overwrite(edge_number(random));
  } else {
    overwrite(kEdgeFloats[random() % std::size(kEdgeFloats)]);
  }
}

// The graph is most of a model but only one of its fields, and a changed name mostly just breaks the wiring.
double weight_of(const Field& field) {
  if (field.bytes.empty()) return 1;
  if (std::ranges::all_of(field.bytes, [](char letter) { return letter >= ' ' && letter <= '~'; }))
    return 0.15;
  return std::sqrt(field.bytes.size());
}

size_t choose(const std::vector<Field>& fields, Random& random) {
  std::vector<double> weights(fields.size());
  std::ranges::transform(fields, weights.begin(), weight_of);
  return std::discrete_distribution<size_t>(weights.begin(), weights.end())(random);
}

// Everywhere at once, so that shapes still fit together. An extent is the first field of its message.
void replace_extent(std::string& message, uint64_t from, uint64_t to) {
  std::vector<Field> fields = parse(message);
  for (Field& field : fields) {
    if (field.tag == (1 << 3 | kVarint) && field.number == from) field.number = to;
    if (field.kind() == kBytes) replace_extent(field.bytes, from, to);
  }
  if (!fields.empty()) message = serialise(fields);
}

void mutate(std::string& message, Random& random) {
  std::vector<Field> fields = parse(message);
  if (fields.empty() || random() % 32 == 0) return mutate_bytes(message, random);
  const auto field = fields.begin() + static_cast<ptrdiff_t>(choose(fields, random));
  const auto action = random() % 32;
  if (action == 0) {
    fields.erase(field);
  } else if (action == 1) {
    fields.insert(field, Field(*field));
  } else if (field->kind() == kVarint) {
    field->number = edge_number(random);
  } else if (field->kind() == kBytes) {
    mutate(field->bytes, random);
  } else {
    mutate_bytes(field->bytes, random);
    field->bytes.resize(4);
  }
  message = serialise(fields);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Random random(seed);
  std::string message(reinterpret_cast<const char*>(data), size);
  if (random() % 5 == 0) {
    replace_extent(message, 2 + random() % 7, edge_number(random));
  } else {
    mutate(message, random);
  }
  if (message.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  std::ranges::copy(message, data);
  return message.size();
}
