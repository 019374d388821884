// The smaller levels of a mip-mapped or rip-mapped EXR part.
#include <ImfMultiPartInputFile.h>
#include <ImfTiledInputPart.h>
#include <ImfTiledOutputPart.h>

#include "image/exr_file.h"
#include "image/resize.h"

namespace midframe::tool {
namespace {

// With the channels of `part`. One that the file lacks reads as zeros, and one of another type is converted.
Part read_level(Imf::TiledInputPart& reader, const Part& part, int across, int down) {
  Part level{.window = {part.window.x, part.window.y, reader.levelWidth(across), reader.levelHeight(down)}};
  for (const Channel& channel : part.channels) {
    level.channels.push_back(
        {channel.name, channel.type, 1, 1, Bytes(level.window.pixel_count() * size_of(channel.type))});
  }
  reader.setFrameBuffer(frame_buffer_of(level));
  reader.readTiles(0, reader.numXTiles(across) - 1, 0, reader.numYTiles(down) - 1, across, down);
  return level;
}

std::vector<size_t> changed_channels(const Part& part, const Part& original) {
  std::vector<size_t> changed;
  for (size_t c = 0; c < part.channels.size(); ++c) {
    if (part.channels[c].samples != original.channels[c].samples) changed.push_back(c);
  }
  return changed;
}

}  // namespace

void write_smaller_levels(Imf::TiledOutputPart& writer, const Part& part, int index) {
  ExrSource source(*part.exr_header->file, ExrSource::Extent::kWholeFile);
  Imf::MultiPartInputFile input("input", source.context());
  Imf::TiledInputPart reader(input, index);
  const std::vector<size_t> changed = changed_channels(part, read_level(reader, part, 0, 0));
  for (int down = 0; down < reader.numYLevels(); ++down) {
    for (int across = 0; across < reader.numXLevels(); ++across) {
      if (across + down == 0 || !reader.isValidLevel(across, down)) continue;
      Part level = read_level(reader, part, across, down);
      for (const size_t channel : changed)
        level.channels[channel] = reduced_channel(part, channel, level.window);
      writer.setFrameBuffer(frame_buffer_of(level));
      writer.writeTiles(0, writer.numXTiles(across) - 1, 0, writer.numYTiles(down) - 1, across, down);
    }
  }
}

}  // namespace midframe::tool
