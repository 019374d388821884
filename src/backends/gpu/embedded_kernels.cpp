// The kernels that are built in, each compressed on its own. A page downloads their text instead; see
// bindings/web/wasm/page_kernels.cpp.
#include <algorithm>
#include <boost/beast/zlib/inflate_stream.hpp>

#include "backends/gpu/spirv.h"
#include "backends/gpu/wgsl.h"
#include "base/error.h"

namespace mf::gpu {
namespace {

struct EmbeddedFile {
  std::string_view name;
  size_t size;
  std::span<const uint8_t> deflated;
};

#include "kernel_table.inc"

std::string inflate_file(const std::string& name) {
  const auto* file = std::ranges::find(kEmbeddedFiles, name, &EmbeddedFile::name);
  if (file == std::end(kEmbeddedFiles))
    fail(Fault::kUnsupported, "this build of Midframe has no kernel named ", name);
  std::string contents(file->size, '\0');
  boost::beast::zlib::z_params stream{.next_in = file->deflated.data(),
                                      .avail_in = file->deflated.size(),
                                      .next_out = contents.data(),
                                      .avail_out = file->size};
  boost::beast::error_code status;
  boost::beast::zlib::inflate_stream().write(stream, boost::beast::zlib::Flush::finish, status);
  if (status != boost::beast::zlib::error::end_of_stream)
    fail(Fault::kInternal, "the kernel ", name, " is damaged");
  return contents;
}

}  // namespace

// Undoes pack_spirv of cmake/embed_kernels.py. A number has seven bits in each byte, the lowest first.
std::vector<uint32_t> spirv_of(const std::string& code) {
  std::vector<uint32_t> words;
  uint32_t next_id = 1;
  uint64_t number = 0;
  int shift = 0;
  for (const char byte : inflate_file(code + ".spv")) {
    number |= static_cast<uint64_t>(byte & 0x7F) << shift;
    shift += 7;
    if ((byte & 0x80) != 0) continue;
    const auto value = static_cast<uint32_t>(number / 2);
    words.push_back(number % 2 != 0 ? next_id - value : value);
    if (words.back() == next_id) ++next_id;
    number = shift = 0;
  }
  return words;
}

std::string stored_wgsl(const std::string& code) { return inflate_file(code + ".wgsl"); }

}  // namespace mf::gpu
