#include "image/tiff_file.h"

#include <algorithm>
#include <cstdio>
#include <memory>

#include "support/failure.h"

namespace midframe::tool {

TiffFile::TiffFile(ByteView input) : input_(input) { open("r"); }

TiffFile::TiffFile(Bytes& output, bool is_big) : output_(&output) { open(is_big ? "w8" : "w"); }

TiffFile::~TiffFile() {
  if (tiff_ != nullptr) TIFFClose(tiff_);
}

void TiffFile::open(const char* mode) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), note_error, this);
  // It would print them. They are mostly about private tags.
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  tiff_ = TIFFClientOpenExt(
      "TIFF", mode, this, read, write, seek, [](thandle_t) { return 0; },
      [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->content().size(); }, nullptr,
      nullptr, options.get());
}

void TiffFile::expect(bool has_worked) const {
  if (has_worked) return;
  if (output_ != nullptr) fail("cannot encode as TIFF: ", last_error_);
  fail("the TIFF file is truncated or damaged: ", ran_out_ ? "it ends too soon" : last_error_);
}

ByteView TiffFile::bytes_field(uint32_t tag) const {
  uint32_t size = 0;
  const std::byte* data = nullptr;
  return TIFFGetField(tiff_, tag, &size, &data) != 0 ? ByteView(data, size) : ByteView();
}

tmsize_t TiffFile::read(thandle_t self, void* buffer, tmsize_t count) {
  TiffFile& file = *static_cast<TiffFile*>(self);
  const ByteView rest = file.content().subspan(std::min<uint64_t>(file.position_, file.content().size()));
  const tmsize_t got = std::min(count, std::ssize(rest));
  std::copy_n(rest.begin(), got, static_cast<std::byte*>(buffer));
  file.position_ += got;
  file.ran_out_ |= got < count;
  return got;
}

tmsize_t TiffFile::write(thandle_t self, void* buffer, tmsize_t count) {
  TiffFile& file = *static_cast<TiffFile*>(self);
  try {
    file.output_->resize(std::max<uint64_t>(file.output_->size(), file.position_ + count));
  } catch (const std::bad_alloc&) {
    return -1;
  }
  std::copy_n(static_cast<const std::byte*>(buffer), count, file.output_->data() + file.position_);
  file.position_ += count;
  return count;
}

toff_t TiffFile::seek(thandle_t self, toff_t offset, int origin) {
  TiffFile& file = *static_cast<TiffFile*>(self);
  file.position_ = offset + (origin == SEEK_SET   ? 0
                             : origin == SEEK_CUR ? file.position_
                                                  : file.content().size());
  return file.position_;
}

int TiffFile::note_error(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                         va_list values) {
  TiffFile& file = *static_cast<TiffFile*>(self);
  std::vsnprintf(file.last_error_, sizeof(file.last_error_), format, values);
  return 1;
}

}  // namespace midframe::tool
