#include "import/vgf/container.h"

#include <flatbuffers/string.h>
#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <algorithm>

#include "import/cursor.h"
#include "import/limits.h"

namespace mf::vgf {
namespace {

using Bytes = std::span<const std::byte>;
using flatbuffers::Table;

// A FlatBuffer whose tables and vectors are verified as they are reached. Fields go by their slot.
class Section {
 public:
  // A section may start anywhere in the file, and the verifier wants it aligned.
  explicit Section(Bytes bytes)
      : original_(bytes),
        copy_(checked_size(bytes) / sizeof(uint64_t) + 1),
        verifier_(start(), bytes.size()) {
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(copy_.data()));
  }

  const Table& root() {
    check(verifier_.VerifyOffset(0) != 0);
    return verified(flatbuffers::GetRoot<Table>(start()));
  }

  template <class Scalar>
  Scalar scalar(const Table& table, int slot, Scalar fallback = 0) {
    check(table.VerifyField<Scalar>(verifier_, place(slot), sizeof(Scalar)));
    return table.GetField<Scalar>(place(slot), fallback);
  }

  const Table* child(const Table& table, int slot) {
    const auto* found = pointer<Table>(table, slot);
    return found != nullptr ? &verified(found) : nullptr;
  }

  std::vector<const Table*> children(const Table& table, int slot) {
    std::vector<const Table*> tables;
    for (const uint8_t* each : targets(table, slot))
      tables.push_back(&verified(reinterpret_cast<const Table*>(each)));
    return tables;
  }

  std::vector<std::string> names(const Table& table, int slot) {
    std::vector<std::string> result;
    for (const uint8_t* each : targets(table, slot)) {
      const auto* name = reinterpret_cast<const flatbuffers::String*>(each);
      check(verifier_.VerifyString(name));
      budget_.spend(name->size());
      result.push_back(checked_name(name->c_str()));
    }
    return result;
  }

  // A vector of scalars, as bytes of the file.
  Bytes elements(const Table& table, int slot, size_t element_size) {
    const auto* vector = pointer<uint8_t>(table, slot);
    if (vector == nullptr) return {};
    check(verifier_.VerifyVectorOrString(vector, element_size));
    const size_t bytes = flatbuffers::ReadScalar<uint32_t>(vector) * element_size;
    budget_.spend(bytes);
    return original_.subspan(vector - start() + sizeof(uint32_t), bytes);
  }

  template <class Scalar>
  std::vector<Scalar> list(const Table& table, int slot) {
    const Bytes bytes = elements(table, slot, sizeof(Scalar));
    std::vector<Scalar> result(bytes.size() / sizeof(Scalar));
    std::ranges::copy(bytes, reinterpret_cast<std::byte*>(result.data()));
    return result;
  }

 private:
  static size_t checked_size(Bytes bytes) {
    check(bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE);
    return bytes.size();
  }
  static void check(bool is_sound) {
    if (!is_sound) fail(Fault::kInvalidModel, "it is damaged");
  }
  static flatbuffers::voffset_t place(int slot) { return static_cast<flatbuffers::voffset_t>(4 + 2 * slot); }

  [[nodiscard]] const uint8_t* start() const { return reinterpret_cast<const uint8_t*>(copy_.data()); }

  const Table& verified(const Table* table) {
    check(table->VerifyTableStart(verifier_) && verifier_.EndTable());
    return *table;
  }

  template <class Target>
  const Target* pointer(const Table& table, int slot) {
    check(table.VerifyOffset(verifier_, place(slot)));
    return table.GetPointer<const Target*>(place(slot));
  }

  std::vector<const uint8_t*> targets(const Table& table, int slot) {
    const Bytes offsets = elements(table, slot, sizeof(uint32_t));
    std::vector<const uint8_t*> result;
    for (size_t i = 0; i < offsets.size(); i += sizeof(uint32_t)) {
      check_room(result.size(), kMaxNodes, "entries in a list");
      const size_t position = &offsets[i] - original_.data();
      const size_t distance = verifier_.VerifyOffset(position);
      check(distance != 0);
      result.push_back(start() + position + distance);
    }
    return result;
  }

  Bytes original_;
  std::vector<uint64_t> copy_;
  flatbuffers::Verifier verifier_;
  // Many tables may point at one vector.
  Budget budget_{kMaxSharing * original_.size(), "its tables are far larger than the file"};
};

void read_modules(Bytes bytes, Container& container) {
  constexpr uint8_t kGraph = 1;
  constexpr uint8_t kSpirv = 1;
  Section section(bytes);
  for (const Table* table : section.children(section.root(), 0)) {
    Module& module = container.modules.emplace_back(section.scalar<uint8_t>(*table, 0) == kGraph);
    const Table* code = section.child(*table, 4);
    if (module.is_graph && code != nullptr && section.scalar<uint8_t>(*table, 3) == kSpirv)
      module.words = section.list<uint32_t>(*code, 0);
  }
}

void read_resources(Bytes bytes, Container& container) {
  Section section(bytes);
  for (const Table* table : section.children(section.root(), 0)) {
    Resource& resource = container.resources.emplace_back(section.scalar<uint32_t>(*table, 1));
    if (const Table* shape = section.child(*table, 3)) {
      resource.shape = section.list<int64_t>(*shape, 0);
      resource.is_dense = section.list<int64_t>(*shape, 1).empty();
    }
  }
}

uint32_t checked_index(uint32_t index, size_t count, const char* what) {
  if (index >= count) fail(Fault::kInvalidModel, "there is no ", what, " number ", index);
  return index;
}

void read_sequence(Bytes bytes, Container& container) {
  Section section(bytes);
  const auto slots = [&](const Table& owner, int slot) {
    std::vector<Slot> result;
    for (const Table* table : section.children(owner, slot)) {
      result.push_back(
          {section.scalar<uint32_t>(*table, 0),
           checked_index(section.scalar<uint32_t>(*table, 1), container.resources.size(), "resource")});
    }
    return result;
  };
  const Table& root = section.root();
  for (const Table* table : section.children(root, 0)) {
    container.segments.push_back(
        {checked_index(section.scalar<uint32_t>(*table, 2), container.modules.size(), "module"),
         slots(*table, 4), slots(*table, 5)});
  }
  container.inputs = slots(root, 1);
  container.outputs = slots(root, 2);
  container.input_names = section.names(root, 3);
  container.output_names = section.names(root, 4);
}

// A constant that is marked sparse is still stored whole, so the mark is not read.
void read_constants(Bytes bytes, Container& container) {
  constexpr std::string_view kTag{"CONST00\0", 8};
  constexpr uint64_t kRecordBytes = 24;
  if (bytes.empty()) return;
  Cursor cursor(bytes, 0);
  if (cursor.characters(kTag.size(), "its start") != kTag) {
    Section section(bytes);
    for (const Table* table : section.children(section.root(), 0))
      container.constants.push_back(section.elements(*table, 2, 1));
    return;
  }
  const uint64_t count = cursor.number(8, "its count");
  Cursor records(cursor.bytes(std::min<uint64_t>(count, bytes.size()) * kRecordBytes, "its list"), 0);
  const Bytes payloads = bytes.subspan(16 + count * kRecordBytes);
  for (uint64_t i = 0; i < count; ++i) {
    check_room(i, kMaxNodes, "weights");
    records.bytes(8, "a record");
    const uint64_t size = records.number(8, "a record");
    container.constants.push_back(Cursor(payloads, records.number(8, "a record")).bytes(size, "a constant"));
  }
}

}  // namespace

Container read_container(Bytes file) {
  constexpr uint64_t kHeaderBytes = 128;
  const Bytes header = Cursor(file, 0).bytes(kHeaderBytes, "the header");
  const auto major = std::to_integer<int>(header[8]);
  const auto minor = std::to_integer<int>(header[9]);
  if (major != 0 || minor < 3 || minor > 4)
    fail(Fault::kUnsupported, "VGF format ", major, ".", minor, "; only 0.3 and 0.4 are known");
  struct Part {
    const char* name;
    uint64_t entry;  // Where the header gives its offset and size.
    void (*read)(Bytes, Container&);
  };
  Container container;
  for (const Part& part : {Part{"the module section", 16, read_modules},
                           {"the resource section", 48, read_resources},
                           {"the sequence section", 32, read_sequence},
                           {"the constant section", 64, read_constants}}) {
    Cursor entry(header, part.entry);
    const uint64_t offset = entry.number(8, part.name);
    const Bytes bytes = Cursor(file, offset).bytes(entry.number(8, part.name), part.name);
    naming_failures(part.name, [&] { part.read(bytes, container); });
  }
  return container;
}

}  // namespace mf::vgf
