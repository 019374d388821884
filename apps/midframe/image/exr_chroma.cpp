#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfIO.h>
#include <ImfRgbaFile.h>
#include <ImfRgbaYca.h>
#include <ImfStandardAttributes.h>

#include "image/exr_file.h"
#include "image/pixels.h"

namespace midframe::tool {
namespace {

// RgbaInputFile takes no other source in memory.
class MemoryStream : public Imf::IStream {
 public:
  explicit MemoryStream(ByteView file) : Imf::IStream("input"), file_(file) {}

  bool read(char* characters, int count) override {
    if (position_ > file_.size() || static_cast<size_t>(count) > file_.size() - position_)
      throw Iex::InputExc("it ends too soon");
    std::memcpy(characters, file_.data() + position_, count);
    position_ += count;
    return position_ < file_.size();
  }
  uint64_t tellg() override { return position_; }
  void seekg(uint64_t position) override { position_ = position; }
  int64_t size() override { return std::ssize(file_); }

 private:
  ByteView file_;
  uint64_t position_ = 0;
};

std::vector<Imf::Rgba> read_subsampled(const Window& window, ByteView file, int index,
                                       const std::string& prefix) {
  std::vector<Imf::Rgba> pixels(window.pixel_count());
  MemoryStream stream(file);
  Imf::RgbaInputFile input(index, stream, prefix.substr(0, prefix.rfind('.')));
  input.setFrameBuffer(Imf::ComputeBasePointer(pixels.data(), box_of(window)), 1, window.width);
  input.readPixels(window.y, window.y + window.height - 1);
  return pixels;
}

// `channels` are RY, Y and BY.
std::vector<Imf::Rgba> convert_full_size(const Part& part, const std::vector<size_t>& channels) {
  const std::vector<float> samples = load_channels(part, channels);
  std::vector<Imf::Rgba> pixels(part.window.pixel_count());
  for (size_t i = 0; i < pixels.size(); ++i)
    pixels[i] = {samples[3 * i], samples[3 * i + 1], samples[3 * i + 2]};
  const Imf::Header& header = part.exr_header->attributes;
  const Imath::V3f weights = Imf::RgbaYca::computeYw(
      Imf::hasChromaticities(header) ? Imf::chromaticities(header) : Imf::Chromaticities());
  Imf::RgbaYca::YCAtoRGBA(weights, static_cast<int>(pixels.size()), pixels.data(), pixels.data());
  return pixels;
}

Channel channel_of(const std::vector<Imf::Rgba>& pixels, Imath::half Imf::Rgba::* component,
                   const std::string& name) {
  Channel channel{
      .name = name, .type = SampleType::kHalf, .samples = Bytes(pixels.size() * sizeof(Imath::half))};
  for (size_t i = 0; i < pixels.size(); ++i)
    std::memcpy(&channel.samples[i * sizeof(Imath::half)], &(pixels[i].*component), sizeof(Imath::half));
  return channel;
}

}  // namespace

void convert_luminance_chroma(Part& part, ByteView file, int index) {
  std::vector<Channel>& channels = part.channels;
  for (size_t red = 0; red < channels.size(); ++red) {
    if (channels[red].name != "RY" && !channels[red].name.ends_with(".RY")) continue;
    const std::string prefix = channels[red].name.substr(0, channels[red].name.size() - 2);
    const auto find = [&](const char* name) -> size_t {
      return std::ranges::find(channels, prefix + name, &Channel::name) - channels.begin();
    };
    const size_t green = find("Y");
    const size_t blue = find("BY");
    if (std::max(green, blue) == channels.size() ||
        std::min({find("R"), find("G"), find("B")}) < channels.size())
      continue;
    const auto has_sampling = [&](size_t c, int pixels) {
      return channels[c].x_sampling == pixels && channels[c].y_sampling == pixels &&
             channels[c].type != SampleType::kUint32;
    };
    const int sampling = channels[red].x_sampling;
    if (sampling > 2 || !has_sampling(red, sampling) || !has_sampling(blue, sampling) ||
        !has_sampling(green, 1))
      continue;
    const std::vector<Imf::Rgba> pixels = sampling == 2 ? read_subsampled(part.window, file, index, prefix)
                                                        : convert_full_size(part, {red, green, blue});
    channels[red] = channel_of(pixels, &Imf::Rgba::r, prefix + 'R');
    channels[green] = channel_of(pixels, &Imf::Rgba::g, prefix + 'G');
    channels[blue] = channel_of(pixels, &Imf::Rgba::b, prefix + 'B');
  }
}

}  // namespace midframe::tool
