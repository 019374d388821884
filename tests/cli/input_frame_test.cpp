// The frames are written with OpenEXR's own classes, in the forms that renderers and converters give them.
#include "upscale/input_frame.h"

#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfMultiPartOutputFile.h>
#include <ImfOutputPart.h>
#include <ImfPartType.h>
#include <ImfTiledOutputPart.h>

#include <cmath>

#include "fixtures.h"

namespace midframe::tool {
namespace {

using testing::FloatNear;
using testing::Pointwise;

constexpr int kWidth = 12;
constexpr int kHeight = 8;
// The pictures are crops of a frame of this size.
constexpr int kFrameWidth = 32;
constexpr int kFrameHeight = 20;
constexpr Camera kCamera{.near_plane = 1, .far_plane = 100, .vertical_fov = 1};

// Red, green, blue, depth, and motion across and up.
float sample(size_t meaning, size_t pixel) {
  return static_cast<float>(meaning) + static_cast<float>(pixel) / 128;
}

struct Form {
  std::vector<std::string> channels = {"R", "G", "B", "Z", "Vector.X", "Vector.Y"};
  std::vector<std::string> parts = {};  // for each channel; none in a file of one part
  Imf::Compression compression = Imf::ZIP_COMPRESSION;
  Imath::V2i origin = {0, 0};
  bool is_tiled = false;
};

class InputFrames : public testing::Test {
 protected:
  void write(const Form& form) {
    const Imath::Box2i window(form.origin, form.origin + Imath::V2i(kWidth - 1, kHeight - 1));
    std::vector<Imf::Header> headers;
    std::vector<Imf::FrameBuffer> buffers;
    std::vector<std::vector<float>> samples(form.channels.size());
    for (size_t c = 0; c < form.channels.size(); ++c) {
      if (c == 0 || (!form.parts.empty() && form.parts[c] != form.parts[c - 1])) {
        Imf::Header& header =
            headers.emplace_back(Imath::Box2i({0, 0}, {kFrameWidth - 1, kFrameHeight - 1}), window);
        if (!form.parts.empty()) header.setName(form.parts[c]);
        header.setType(form.is_tiled ? Imf::TILEDIMAGE : Imf::SCANLINEIMAGE);
        if (form.is_tiled) header.setTileDescription({5, 5});
        header.compression() = form.compression;
        buffers.emplace_back();
      }
      for (size_t i = 0; i < size_t{kWidth} * kHeight; ++i) samples[c].push_back(sample(c, i));
      headers.back().channels().insert(form.channels[c], Imf::Channel(Imf::FLOAT));
      buffers.back().insert(form.channels[c], Imf::Slice::Make(Imf::FLOAT, samples[c].data(), window));
    }
    Imf::MultiPartOutputFile file(settings.colour.file.c_str(), headers.data(),
                                  static_cast<int>(headers.size()));
    for (int p = 0; p < file.parts(); ++p) {
      if (form.is_tiled) {
        Imf::TiledOutputPart part(file, p);
        part.setFrameBuffer(buffers[p]);
        part.writeTiles(0, part.numXTiles() - 1, 0, part.numYTiles() - 1);
      } else {
        Imf::OutputPart part(file, p);
        part.setFrameBuffer(buffers[p]);
        part.writePixels(kHeight);
      }
    }
  }

  [[nodiscard]] InputLayer read() const {
    InputLayer frame = read_input_frame(settings, true).layers.front();
    make_device_depth(frame, settings, {});
    return frame;
  }

  TemporaryFolder folder;
  InputSettings settings{{.camera = kCamera}, {folder / "größe 1.EXR"}};
};

TEST_F(InputFrames, EveryFormGivesTheSameFrame) {
  const Form forms[] = {
      {},
      {.is_tiled = true},
      {.origin = {-7, 300}},
      {.compression = Imf::DWAA_COMPRESSION},
      {.compression = Imf::PIZ_COMPRESSION},
      {.channels = {"r", "g", "b", "depth.z", "VECTOR.x", "VECTOR.y"}},
      {.channels = {"View Layer.Combined.R", "View Layer.Combined.G", "View Layer.Combined.B",
                    "View Layer.Depth.Z", "View Layer.Vector.X", "View Layer.Vector.Y"}},
      {.channels = {"Image.R", "Image.G", "Image.B", "Depth.V", "Vector.R", "Vector.G"}},
      {.channels = {"R", "G", "B", "Z", "X", "Y"},
       .parts = {"rgba", "rgba", "rgba", "Depth", "Vector", "Vector"}}};
  std::vector<float> colour;
  std::vector<float> depth;
  std::vector<float> motion;
  for (size_t i = 0; i < size_t{kWidth} * kHeight; ++i) {
    colour.insert(colour.end(), {sample(0, i), sample(1, i), sample(2, i)});
    depth.push_back(100.0F / 99 * (1 - 1 / sample(3, i)));
    motion.insert(motion.end(), {-sample(4, i), sample(5, i)});
  }
  for (const Form& form : forms) {
    SCOPED_TRACE(&form - forms);
    write(form);
    const InputLayer frame = read();
    const float loss = form.compression == Imf::DWAA_COMPRESSION ? 0.05F : 0;
    EXPECT_THAT(frame.colour.values, Pointwise(FloatNear(loss), colour));
    EXPECT_THAT(frame.depth, Pointwise(FloatNear(1e-6F), depth));
    EXPECT_THAT(frame.motion, Pointwise(FloatNear(loss), motion));
  }
}

TEST_F(InputFrames, DepthAndMotionAreThoseOfTheColoursView) {
  Form stereo{.channels = {}};
  for (const char* view : {"left", "right"}) {
    for (const auto& [pass, components] : {std::pair{"Combined", "RGB"}, {"Depth", "Z"}, {"Vector", "XY"}}) {
      for (const char component : std::string_view(components))
        stereo.channels.push_back(text("V.", pass, '.', view, '.', component));
    }
  }
  write(stereo);
  EXPECT_THAT(read_input_frame(settings, true).warnings,
              testing::ElementsAre(testing::HasSubstr("\"V.Combined.right\" is not upscaled")));
  settings.colour.layer = "Combined.right";
  const InputLayer frame = read_input_frame(settings, false).layers.at(0);
  EXPECT_EQ(frame.depth[0], sample(9, 0));
  EXPECT_EQ(frame.motion[1], sample(11, 0));
}

TEST_F(InputFrames, DepthAlongTheRayBecomesPlanar) {
  write({.origin = {10, 6}});
  settings.depth_kind = DepthKind::kRadial;
  const double pixel = 2 * std::tan(0.5) / kFrameHeight;
  const double planar = sample(3, 0) / std::sqrt(1 + (5.5 * 5.5 + 3.5 * 3.5) * pixel * pixel);
  EXPECT_NEAR(read().depth[0], 100.0 / 99 * (1 - 1 / planar), 1e-6);
}

TEST_F(InputFrames, OnlyBlendersMotionHasKnownSigns) {
  write({.channels = {"R", "G", "B", "Z", "velocity.u", "velocity.v"}});
  EXPECT_THAT([&] { std::ignore = read(); }, fails_with("--motion-scale"));
  settings.motion_scale = {1, -1};
  settings.motion_units = MotionUnits::kNdc;
  const InputLayer frame = read();
  EXPECT_EQ(frame.motion[0], sample(4, 0) * kFrameWidth / 2);
  EXPECT_EQ(frame.motion[1], -sample(5, 0) * kFrameHeight / 2);
}

TEST_F(InputFrames, AMissingOrUnlikelyPassIsNamed) {
  write({.channels = {"R", "G", "B", "Normal.Z", "Vector.X", "Vector.Y"}});
  EXPECT_THAT([&] { std::ignore = read(); }, fails_with("has no depth pass"));
  write({.channels = {"R", "G", "B", "Z"}});
  EXPECT_THAT([&] { std::ignore = read(); }, fails_with("has no motion pass (in Blender, turn on Vector)"));
  write({});
  settings.depth_kind = DepthKind::kReversed;
  EXPECT_THAT([&] { std::ignore = read(); }, fails_with("not device depth"));
}

}  // namespace
}  // namespace midframe::tool
