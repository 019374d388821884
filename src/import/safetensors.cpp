#include "import/formats.h"

#include <functional>
#include <istream>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "import/cursor.h"
#include "import/limits.h"
#include "import/stored_type.h"

namespace mf {
namespace {

using Json = nlohmann::json;

constexpr int kLengthBytes = 8;
// A hundred thousand tensors.
constexpr uint64_t kMaxHeaderBytes = uint64_t{1} << 24;

constexpr std::pair<std::string_view, StoredType> kTypes[] = {
    {"F64", StoredType::kFloat64},   {"F32", StoredType::kFloat32}, {"F16", StoredType::kFloat16},
    {"BF16", StoredType::kBfloat16}, {"I64", StoredType::kInt64},   {"I32", StoredType::kInt32},
    {"I16", StoredType::kInt16},     {"I8", StoredType::kInt8},     {"U32", StoredType::kUint32},
    {"U16", StoredType::kUint16},    {"U8", StoredType::kUint8},    {"BOOL", StoredType::kBool},
};

using Counts = std::optional<std::vector<int64_t>>;

struct Entry {
  std::optional<std::string> type;
  Counts shape;
  Counts range;
};

StoredType read_type(const Entry& entry) {
  if (!entry.type) fail(Fault::kInvalidModel, "it has no 'dtype'");
  for (const auto& [name, type] : kTypes) {
    if (name == *entry.type) return type;
  }
  fail(Fault::kUnsupported, "the type ", *entry.type, " is not supported");
}

const std::vector<int64_t>& given(const Counts& counts, const char* key) {
  if (!counts) fail(Fault::kInvalidModel, "it has no list '", key, "'");
  return *counts;
}

// Takes the header as the parser meets it, since a whole tree of it could take fifty times its size.
class HeaderReader final : public Json::json_sax_t {
 public:
  using Visit = std::function<void(const std::string& name, const Entry& entry)>;

  static void read(std::span<const std::byte> header, Visit visit) {
    HeaderReader reader;
    reader.visit_ = std::move(visit);
    Json::sax_parse(std::string_view(reinterpret_cast<const char*>(header.data()), header.size()), &reader);
  }

  bool start_object(size_t /*size*/) override {
    if (depth_ > kTensors) meet_other();
    return descend();
  }
  bool end_object() override {
    if (--depth_ == kTensors) add_tensor();
    return true;
  }
  bool start_array(size_t /*size*/) override {
    meet_other();
    if (depth_ == kFields && !is_metadata()) {
      if (field_ == "shape") list_ = &entry_.shape.emplace();
      if (field_ == "data_offsets") list_ = &entry_.range.emplace();
    }
    return descend();
  }
  bool end_array() override {
    --depth_;
    list_ = nullptr;
    return true;
  }
  bool key(std::string& name) override {
    if (depth_ == kTensors) name_ = checked_name(name);
    if (depth_ == kFields) field_ = std::move(name);
    return true;
  }
  bool string(std::string& value) override {
    if (depth_ == kFields && field_ == "dtype" && !is_metadata()) entry_.type = checked_name(value);
    return meet_other();
  }
  bool number_unsigned(uint64_t value) override {
    if (list_ == nullptr || value > INT64_MAX) return meet_other();
    if (list_->size() == kMaxRank)
      fail(Fault::kUnsupported, "tensor '", name_, "': '", field_, "' is longer than the limit of ",
           kMaxRank);
    list_->push_back(static_cast<int64_t>(value));
    return true;
  }
  bool number_integer(int64_t /*value*/) override { return meet_other(); }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return meet_other(); }
  bool boolean(bool /*value*/) override { return meet_other(); }
  bool null() override { return meet_other(); }
  bool binary(Json::binary_t& /*value*/) override { return meet_other(); }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    fail(Fault::kInvalidModel, "the header is not a JSON object");
  }

 private:
  // The depths at which the keys name tensors, and their fields.
  static constexpr int kTensors = 1;
  static constexpr int kFields = 2;

  [[nodiscard]] bool is_metadata() const { return name_ == "__metadata__"; }

  bool descend() {
    if (++depth_ > kMaxNesting)
      fail(Fault::kUnsupported, "the header nests deeper than the limit of ", kMaxNesting);
    return true;
  }

  // Anything but a count is passed over, unless a count or an object must stand here.
  bool meet_other() {
    if (depth_ < kTensors) fail(Fault::kInvalidModel, "the header is not a JSON object");
    if (depth_ == kTensors) add_tensor();
    if (list_ == nullptr) return true;
    fail(Fault::kInvalidModel, "tensor '", name_, "': '", field_,
         "' must hold whole numbers that are not negative");
  }

  void add_tensor() {
    const Entry entry = std::exchange(entry_, {});
    if (is_metadata()) return;
    check_room(count_++, kMaxNodes, "weights");
    naming_failures("tensor '" + name_ + "'", [&] { visit_(name_, entry); });
  }

  Visit visit_;
  size_t count_ = 0;
  int depth_ = 0;
  std::string name_;
  std::string field_;
  Entry entry_;
  std::vector<int64_t>* list_ = nullptr;  // The entry's list that is being read, if any.
};

uint64_t read_header_length(Cursor& cursor) {
  const uint64_t length = cursor.number(kLengthBytes, "the header");
  if (length > kMaxHeaderBytes)
    fail(Fault::kUnsupported, "the header has ", length, " bytes; the limit is ", kMaxHeaderBytes);
  return length;
}

}  // namespace

void survey_safetensors(std::istream& file) {
  const auto read = [&](size_t count) {
    std::vector<std::byte> bytes(count);
    bytes.resize(
        file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(count)).gcount());
    return bytes;
  };
  const std::vector<std::byte> start = read(kLengthBytes);
  Cursor cursor(start, 0);
  const uint64_t length = read_header_length(cursor);
  HeaderReader::read(Cursor(read(length), 0).bytes(length, "the header"),
                     [](const std::string& /*name*/, const Entry& entry) {
                       stored_bytes(read_type(entry), given(entry.shape, "shape"));
                     });
}

Weights read_safetensors(std::span<const std::byte> file) {
  Cursor cursor(file, 0);
  const std::span<const std::byte> header = cursor.bytes(read_header_length(cursor), "the header");
  const std::span<const std::byte> data = file.subspan(kLengthBytes + header.size());
  Weights weights;
  Budget budget(kMaxSharing * file.size(), "the tensors are far larger than the file");
  HeaderReader::read(header, [&](const std::string& name, const Entry& entry) {
    const std::vector<int64_t>& range = given(entry.range, "data_offsets");
    if (range.size() != 2 || range[0] > range[1]) fail(Fault::kInvalidModel, "'data_offsets' is no range");
    const auto bytes = Cursor(data, range[0]).bytes(range[1] - range[0], "its data");
    budget.spend(bytes.size());
    weights[name] =
        std::make_shared<const Tensor>(decode_tensor(read_type(entry), given(entry.shape, "shape"), bytes));
  });
  return weights;
}

}  // namespace mf
