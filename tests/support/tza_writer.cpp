#include "support/tza_writer.h"

#include <midframe/midframe.h>

#include "base/files.h"
#include "import/formats.h"

namespace mf::test {
namespace {

void append_number(std::vector<std::byte>& file, uint64_t value, int size) {
  for (int i = 0; i < size; ++i) file.push_back(static_cast<std::byte>(value >> (8 * i)));
}

void append_text(std::vector<std::byte>& file, const std::string& text) {
  for (const char character : text) file.push_back(static_cast<std::byte>(character));
}

}  // namespace

std::vector<std::byte> write_tza(const std::vector<TzaRecord>& records) {
  constexpr uint64_t kHeaderBytes = 12;
  std::vector<std::byte> data;
  std::vector<std::byte> directory;
  append_number(directory, records.size(), 4);
  for (const TzaRecord& record : records) {
    append_number(directory, record.name.size(), 2);
    append_text(directory, record.name);
    append_number(directory, record.tensor.shape.size(), 1);
    for (const int64_t extent : record.tensor.shape) append_number(directory, extent, 4);
    append_text(directory, record.layout + record.type);
    append_number(directory, kHeaderBytes + data.size(), 8);
    data.insert(data.end(), record.tensor.bytes.begin(), record.tensor.bytes.end());
  }
  std::vector<std::byte> file;
  append_number(file, 0x000241D7, 4);
  append_number(file, kHeaderBytes + data.size(), 8);
  for (const auto* part : {&data, &directory}) file.insert(file.end(), part->begin(), part->end());
  return file;
}

std::vector<TzaRecord> standard_records(const std::string& name) {
  std::vector<TzaRecord> records;
  for (const auto& [key, tensor] :
       read_tza(read_file(path_from_utf8(mf_weights_directory()) / name, kMaxModelBytes))) {
    records.push_back({key, *tensor});
  }
  return records;
}

}  // namespace mf::test
