// What the EXR reader and writer share.
#pragma once

#include <ImfContextInit.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfPartType.h>
#include <ImfTileDescription.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "image/image.h"
#include "support/failure.h"

namespace midframe::tool {

struct ExrHeader {
  Imf::Header attributes;
  // A deep part and the smaller levels of a mip map are not in memory. They are copied from this file, in
  // which the part has the same index.
  std::shared_ptr<const Bytes> file = {};
};

// OpenEXR's core reports through callbacks, on any of its threads, and would print by default. Its first
// complaint gives the cause; the exception that follows says only that reading failed.
class ExrSource {
 public:
  enum class Extent { kWholeFile, kStart };

  ExrSource(ByteView file, Extent extent) : file_(file), extent_(extent) {}

  Imf::ContextInitializer context() {
    return Imf::ContextInitializer()
        .setCustomInputIO(this, read, size, nullptr)
        .setErrorHandler(note_error)
        .setMaxTileSize(kMaxImageSide, kMaxImageSide);
  }
  [[noreturn]] void refuse(const std::exception& error) const {
    fail("the EXR file is truncated or damaged: ", first_error_.empty() ? error.what() : first_error_);
  }
  [[nodiscard]] bool ran_out() const { return ran_out_; }

 private:
  static int64_t size(exr_const_context_t /*context*/, void* user) {
    const auto& source = *static_cast<ExrSource*>(user);
    return source.extent_ == Extent::kWholeFile ? std::ssize(source.file_) : -1;
  }
  static int64_t read(exr_const_context_t /*context*/, void* user, void* buffer, uint64_t count,
                      uint64_t offset, exr_stream_error_func_ptr_t /*report*/) {
    auto& source = *static_cast<ExrSource*>(user);
    const ByteView file = source.file_;
    if (offset >= file.size() || count > file.size() - offset) source.ran_out_ = true;
    if (offset >= file.size()) return 0;
    count = std::min<uint64_t>(count, file.size() - offset);
    std::memcpy(buffer, file.data() + offset, count);
    return static_cast<int64_t>(count);
  }
  static void note_error(exr_const_context_t context, exr_result_t /*code*/, const char* message) {
    void* user = nullptr;
    if (context == nullptr || exr_get_user_data(context, &user) != EXR_ERR_SUCCESS || user == nullptr) return;
    auto& source = *static_cast<ExrSource*>(user);
    const std::scoped_lock lock(source.mutex_);
    if (source.first_error_.empty()) source.first_error_ = message;
  }

  ByteView file_;
  Extent extent_;
  std::atomic<bool> ran_out_ = false;
  std::mutex mutex_;
  std::string first_error_;
};

inline bool is_deep(const Imf::Header& header) { return header.hasType() && Imf::isDeepData(header.type()); }

inline bool is_tiled(const Imf::Header& header) {
  return header.hasType() ? Imf::isTiled(header.type()) : header.hasTileDescription();
}

inline bool has_levels(const Imf::Header& header) {
  return is_tiled(header) && header.tileDescription().mode != Imf::ONE_LEVEL;
}

inline Imf::PixelType pixel_type(SampleType type) {
  return type == SampleType::kHalf ? Imf::HALF : type == SampleType::kFloat ? Imf::FLOAT : Imf::UINT;
}

inline Imath::Box2i box_of(const Window& window) {
  return {{window.x, window.y}, {window.x + window.width - 1, window.y + window.height - 1}};
}

inline size_t stored_row_bytes(const Window& window, const Channel& channel) {
  return window.width / channel.x_sampling * size_of(channel.type);
}

inline Imf::FrameBuffer frame_buffer_of(const Part& part) {
  Imf::FrameBuffer frame_buffer;
  for (const Channel& channel : part.channels) {
    frame_buffer.insert(
        channel.name, Imf::Slice::Make(pixel_type(channel.type), channel.samples.data(), box_of(part.window),
                                       size_of(channel.type), stored_row_bytes(part.window, channel),
                                       channel.x_sampling, channel.y_sampling));
  }
  return frame_buffer;
}

// Replaces each layer of luminance and chroma in the part of this index with red, green and blue.
void convert_luminance_chroma(Part& part, ByteView file, int index);

// Writes all levels below the full size. A channel that still is as the file has it keeps the file's own
// levels, and any other is reduced anew.
void write_smaller_levels(Imf::TiledOutputPart& writer, const Part& part, int index);

}  // namespace midframe::tool
