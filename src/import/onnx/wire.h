// Protocol Buffers' wire format, as far as ONNX uses it. Accepts untrusted bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mf::onnx {

using Bytes = std::span<const std::byte>;

inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Each accessor fails on a field of another kind.
class Field {
 public:
  // Takes the next field off the front of a message.
  static std::optional<Field> take(Bytes& message);

  [[nodiscard]] uint64_t number() const { return number_; }
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] Bytes bytes() const;
  // A repeated field comes packed or one element at a time.
  void append_integers(std::vector<int64_t>& list, size_t most, const char* what) const;
  [[nodiscard]] Bytes fixed_elements(size_t size) const;

 private:
  enum class Kind { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

  void expect(Kind kind) const;

  uint64_t number_ = 0;
  Kind kind_ = Kind::kVarint;
  uint64_t value_ = 0;
  Bytes bytes_;
};

// The last field with that number, which is the one that counts.
std::optional<Field> find_field(Bytes message, uint64_t number);
// Empty where there is none.
Bytes find_message(Bytes message, uint64_t number);
std::string find_name(Bytes message, uint64_t number);
int64_t find_integer(Bytes message, uint64_t number);
// Of a repeated field. It fails on more than `most`.
std::vector<Bytes> find_messages(Bytes message, uint64_t number, size_t most, const char* what);

// Tells `visit` the number and the length of each message in the next `bytes` of a file, and skips it.
// Stops when `visit` returns true, and at any damage.
void walk_messages(std::istream& file, uint64_t bytes, const std::function<bool(uint64_t, uint64_t)>& visit);

}  // namespace mf::onnx
