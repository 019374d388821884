#include "import/formats.h"

#include "import/cursor.h"
#include "import/limits.h"
#include "import/stored_type.h"

namespace mf {
namespace {

constexpr uint64_t kMagic = 0x41D7;
constexpr uint64_t kMajorVersion = 2;

uint64_t read_header(std::span<const std::byte> file) {
  const std::string what = "the header";
  Cursor header(file, 0);
  if (header.number(2, what) != kMagic) fail(Fault::kInvalidModel, "not a TZA weights file");
  const uint64_t major = header.number(1, what);
  if (major != kMajorVersion)
    fail(Fault::kUnsupported, "TZA version ", major, "; only ", kMajorVersion, " is known");
  header.number(1, what);  // Any minor version will do.
  return header.number(8, what);
}

// The part of a record that follows its name.
Tensor read_tensor(Cursor& directory, std::span<const std::byte> file) {
  const std::string what = "its description";
  Shape shape;
  const uint64_t rank = directory.number(1, what);
  for (uint64_t i = 0; i < rank; ++i) shape.push_back(static_cast<int64_t>(directory.number(4, what)));
  const std::string layout = directory.characters(rank, what);
  if (layout != "x" && layout != "oihw")
    fail(Fault::kInvalidModel, "the layout '", layout, "' is neither x nor oihw");
  const std::string type = directory.characters(1, what);
  if (type != "h" && type != "f")
    fail(Fault::kInvalidModel, "the element type '", type, "' is neither h nor f");
  const StoredType stored = type == "h" ? StoredType::kFloat16 : StoredType::kFloat32;

  const uint64_t size = stored_bytes(stored, shape);
  if (size == 0) fail(Fault::kInvalidModel, "the shape ", to_string(shape), " is empty");
  return decode_tensor(stored, shape, Cursor(file, directory.number(8, what)).bytes(size, "its data"));
}

}  // namespace

Weights read_tza(std::span<const std::byte> file) {
  const std::string what = "the directory";
  Cursor directory(file, read_header(file));
  Weights weights;
  Budget budget(kMaxSharing * file.size(), "the tensors are far larger than the file");
  for (uint64_t i = 0, count = directory.number(4, what); i < count; ++i) {
    check_room(i, kMaxNodes, "weights");
    const std::string name = checked_name(directory.characters(directory.number(2, what), what));
    Tensor tensor = naming_failures("tensor '" + name + "'", [&] { return read_tensor(directory, file); });
    budget.spend(tensor.bytes.size());
    weights.try_emplace(name, std::make_shared<const Tensor>(std::move(tensor)));
  }
  return weights;
}

}  // namespace mf
