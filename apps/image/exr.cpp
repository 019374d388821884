#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfCompression.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfIO.h>
#include <ImfInputPart.h>
#include <ImfMultiPartInputFile.h>
#include <ImfMultiPartOutputFile.h>
#include <ImfOutputPart.h>
#include <ImfPartType.h>
#include <ImfThreading.h>
#include <ImfTileDescription.h>
#include <ImfTiledOutputPart.h>

#ifdef MIDFRAME_HAS_OPENJPH
#include <openjph/ojph_message.h>
#endif

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>
#include <thread>

#include "image/codecs.h"
#include "support/failure.h"

namespace midframe::tool {

struct ExrHeader {
  Imf::Header attributes;
};

namespace {

constexpr std::string_view kAttributesOfTheOldPixels[] = {
    "BlenderMultiChannel", "channels", "idManifest", "lineOrder", "multiView", "name",
    "originalDataWindow",  "preview",  "tiles",      "type"};

// OpenEXR's core reports through callbacks, on any of its threads, and would print by default. Its first
// complaint gives the cause; the exception that follows says only that reading failed.
class MemorySource {
 public:
  enum class Extent { kWholeFile, kStart };

  MemorySource(ByteView file, Extent extent) : file_(file), extent_(extent) {}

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
    const auto& source = *static_cast<MemorySource*>(user);
    return source.extent_ == Extent::kWholeFile ? std::ssize(source.file_) : -1;
  }
  static int64_t read(exr_const_context_t /*context*/, void* user, void* buffer, uint64_t count,
                      uint64_t offset, exr_stream_error_func_ptr_t /*report*/) {
    auto& source = *static_cast<MemorySource*>(user);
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
    auto& source = *static_cast<MemorySource*>(user);
    const std::scoped_lock lock(source.mutex_);
    if (source.first_error_.empty()) source.first_error_ = message;
  }

  ByteView file_;
  Extent extent_;
  std::atomic<bool> ran_out_ = false;
  std::mutex mutex_;
  std::string first_error_;
};

class MemorySink : public Imf::OStream {
 public:
  explicit MemorySink(Bytes& file) : Imf::OStream("output"), file_(file) {}

  void write(const char* characters, int count) override {
    file_.resize(std::max<size_t>(file_.size(), position_ + count));
    std::copy_n(reinterpret_cast<const std::byte*>(characters), count, file_.data() + position_);
    position_ += count;
  }
  uint64_t tellp() override { return position_; }
  void seekp(uint64_t position) override { position_ = position; }

 private:
  Bytes& file_;
  uint64_t position_ = 0;
};

SampleType sample_type(Imf::PixelType type) {
  return type == Imf::HALF    ? SampleType::kHalf
         : type == Imf::FLOAT ? SampleType::kFloat
                              : SampleType::kUint32;
}

Imf::PixelType pixel_type(SampleType type) {
  return type == SampleType::kHalf ? Imf::HALF : type == SampleType::kFloat ? Imf::FLOAT : Imf::UINT;
}

Imath::Box2i box_of(const Window& window) {
  return {{window.x, window.y}, {window.x + window.width - 1, window.y + window.height - 1}};
}

size_t stored_row_bytes(const Window& window, const Channel& channel) {
  return window.width / channel.x_sampling * size_of(channel.type);
}

size_t stored_bytes(const Window& window, const Channel& channel) {
  return stored_row_bytes(window, channel) * (window.height / channel.y_sampling);
}

Imf::FrameBuffer frame_buffer_of(const Part& part) {
  Imf::FrameBuffer frame_buffer;
  for (const Channel& channel : part.channels) {
    frame_buffer.insert(
        channel.name, Imf::Slice::Make(pixel_type(channel.type), channel.samples.data(), box_of(part.window),
                                       size_of(channel.type), stored_row_bytes(part.window, channel),
                                       channel.x_sampling, channel.y_sampling));
  }
  return frame_buffer;
}

Part describe_part(const Imf::Header& header) {
  if (header.hasType() && Imf::isDeepData(header.type())) {
    fail("deep EXR is not supported; flatten the image first");
  }
  const Imath::Box2i& box = header.dataWindow();
  Part part{.name = header.hasName() ? header.name() : "",
            .window = checked_window(int64_t{box.max.x} - box.min.x + 1, int64_t{box.max.y} - box.min.y + 1),
            .exr_header = std::make_shared<ExrHeader>(ExrHeader{header})};
  part.window.x = box.min.x;
  part.window.y = box.min.y;
  header.sanityCheck(header.hasTileDescription());  // The sampling must divide the window.
  for (auto entry = header.channels().begin(); entry != header.channels().end(); ++entry) {
    const Imf::Channel& channel = entry.channel();
    part.channels.push_back({entry.name(), sample_type(channel.type), channel.xSampling, channel.ySampling});
  }
  return part;
}

Image describe_parts(const Imf::MultiPartInputFile& input) {
  Image image{.format = FileFormat::kExr};
  uint64_t total_bytes = 0;
  for (int i = 0; i < input.parts(); ++i) {
    const Part& part = image.parts.emplace_back(describe_part(input.header(i)));
    for (const Channel& channel : part.channels) {
      total_bytes += stored_bytes(part.window, channel);
      if (total_bytes > kMaxImageBytes) fail("its pixels exceed the limit of ", megabytes(kMaxImageBytes));
    }
  }
  return image;
}

// The HTJ2K codec prints its complaints by itself, some of them among the JSON on standard output.
void silence_htj2k() {
#ifdef MIDFRAME_HAS_OPENJPH
  static std::once_flag once;
  std::call_once(once, [] {
    ojph::set_info_stream(nullptr);
    ojph::set_warning_stream(nullptr);
    ojph::set_error_stream(nullptr);
  });
#endif
}

Image read_parts(Imf::MultiPartInputFile& input) {
  Image image = describe_parts(input);
  for (int i = 0; i < input.parts(); ++i) {
    if (!input.partComplete(i)) fail("the EXR file is truncated, or still being written");
  }
  silence_htj2k();
  for (int i = 0; i < input.parts(); ++i) {
    Part& part = image.parts[i];
    for (Channel& channel : part.channels) channel.samples.resize(stored_bytes(part.window, channel));
    Imf::InputPart reader(input, i);
    reader.setFrameBuffer(frame_buffer_of(part));
    reader.readPixels(part.window.y, part.window.y + part.window.height - 1);
  }
  return image;
}

bool is_tiled(const Imf::Header& header) {
  return header.hasType() ? Imf::isTiled(header.type()) : header.hasTileDescription();
}

Imf::Header header_for(const Part& part, const std::string& compression) {
  Imf::Header header =
      part.exr_header ? part.exr_header->attributes : Imf::Header(box_of(part.window), box_of(part.window));
  for (const Channel& channel : part.channels) {
    const Imf::Channel* original = header.channels().findChannel(channel.name);
    header.channels().insert(channel.name, {pixel_type(channel.type), channel.x_sampling, channel.y_sampling,
                                            original != nullptr && original->pLinear});
  }
  if (!compression.empty()) {
    Imf::getCompressionIdFromName(compression, header.compression());
  } else if (Imf::isLossyCompression(header.compression())) {
    header.compression() = Imf::ZIP_COMPRESSION;
  }
  if (is_tiled(header)) header.tileDescription().mode = Imf::ONE_LEVEL;
  header.setType(is_tiled(header) ? Imf::TILEDIMAGE : Imf::SCANLINEIMAGE);
  header.erase("chunkCount");  // It depends on the compression and the levels.
  return header;
}

void write_part(Imf::MultiPartOutputFile& output, int index, const Part& part) {
  if (is_tiled(output.header(index))) {
    Imf::TiledOutputPart writer(output, index);
    writer.setFrameBuffer(frame_buffer_of(part));
    writer.writeTiles(0, writer.numXTiles() - 1, 0, writer.numYTiles() - 1);
  } else {
    Imf::OutputPart writer(output, index);
    writer.setFrameBuffer(frame_buffer_of(part));
    writer.writePixels(part.window.height);
  }
}

}  // namespace

void check_exr_header(ByteView start) {
  MemorySource source(start, MemorySource::Extent::kStart);
  try {
    describe_parts(Imf::MultiPartInputFile("input", source.context()));
  } catch (const Iex::BaseExc& error) {
    // A Cryptomatte manifest can make a sound header longer than that.
    if (!source.ran_out()) source.refuse(error);
  }
}

Image decode_exr(ByteView file) {
  MemorySource source(file, MemorySource::Extent::kWholeFile);
  try {
    Imf::MultiPartInputFile input("input", source.context());
    return read_parts(input);
  } catch (const Iex::BaseExc& error) {
    source.refuse(error);
  }
}

Bytes encode_exr(const Image& image, const std::string& compression) {
  Bytes file;
  try {
    std::vector<Imf::Header> headers;
    headers.reserve(image.parts.size());
    for (const Part& part : image.parts) headers.push_back(header_for(part, compression));
    MemorySink sink(file);
    const auto count = static_cast<int>(headers.size());
    Imf::MultiPartOutputFile output(sink, headers.data(), count);  // Its destructor completes the file.
    for (int i = 0; i < count; ++i) write_part(output, i, image.parts[i]);
  } catch (const Iex::BaseExc& error) {
    fail("cannot encode as EXR: ", error.what());
  }
  return file;
}

void inherit_exr_header(Part& part, const Part& original) {
  if (!original.exr_header) return;
  const Imf::Header& source = original.exr_header->attributes;
  const auto scaled = [&](const Imath::V2i& corner) {
    return Imath::V2i(static_cast<int>(int64_t{corner.x} * part.window.width / original.window.width),
                      static_cast<int>(int64_t{corner.y} * part.window.height / original.window.height));
  };
  const Imath::V2i origin = scaled(source.dataWindow().min);
  part.window.x = origin.x;
  part.window.y = origin.y;
  const Imath::V2i one(1);
  Imf::Header header;
  for (auto entry = source.begin(); entry != source.end(); ++entry) {
    const std::string_view name = entry.name();
    if (std::ranges::count(kAttributesOfTheOldPixels, name) == 0 && !name.starts_with("cryptomatte/"))
      header.insert(entry.name(), entry.attribute());
  }
  header.dataWindow() = box_of(part.window);
  header.displayWindow() = {scaled(source.displayWindow().min),
                            scaled(source.displayWindow().max + one) - one};
  part.exr_header = std::make_shared<ExrHeader>(ExrHeader{header});
}

std::vector<std::string> exr_compression_names() {
  std::vector<std::string> names(Imf::NUM_COMPRESSION_METHODS);
  for (size_t i = 0; i < names.size(); ++i) {
    Imf::getCompressionNameFromId(static_cast<Imf::Compression>(i), names[i]);
  }
  return names;
}

bool has_smaller_exr_levels(const Image& image) {
  return std::ranges::any_of(image.parts, [](const Part& part) {
    return part.exr_header && is_tiled(part.exr_header->attributes) &&
           part.exr_header->attributes.tileDescription().mode != Imf::ONE_LEVEL;
  });
}

Window display_window(const Part& part) {
  if (!part.exr_header) return part.window;
  // OpenEXR keeps its corners within half the range of an int.
  const Imath::Box2i& box = part.exr_header->attributes.displayWindow();
  return {box.min.x, box.min.y, box.max.x - box.min.x + 1, box.max.y - box.min.y + 1};
}

void set_exr_threads(int count) {
  if (count == 0) count = static_cast<int>(std::thread::hardware_concurrency());
  // OpenEXR counts workers beside the calling thread, which only waits for them.
  Imf::setGlobalThreadCount(count > 1 ? count : 0);
}

}  // namespace midframe::tool
