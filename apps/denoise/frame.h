// One frame on its way from files to a file. Reading and encoding need no device.
#pragma once

#include <midframe/midframe.h>

#include <optional>
#include <string>
#include <vector>

#include "image/pixels.h"

namespace midframe::tool {

// An empty file means the input; an empty layer is found by its name.
struct Source {
  std::string file = {};
  std::string layer = {};

  [[nodiscard]] bool is_given() const { return !file.empty() || !layer.empty(); }
};

struct FrameSettings {
  Source input = {};
  Source albedo = {};
  Source normal = {};
  std::string output = {};
  std::optional<mf_content> content = {};             // by default HDR, or LDR for an integer file
  mf_guides guides_sought = MF_GUIDES_ALBEDO_NORMAL;  // bounds the search, not the guides that are given
  mf_alpha alpha = MF_ALPHA_KEEP;
  int bit_depth = 0;  // 0 follows the input
  std::string compression = {};
};

struct Guide {
  std::string origin;  // its layer or its file, to tell the user
  Pixels pixels;
};

struct Frame {
  Image image = {};
  Layer layer = {};
  mf_content content = MF_CONTENT_HDR;
  IntegerCoding coding = IntegerCoding::kSrgb;
  Pixels pixels = {};  // the layer; denoised in place
  bool denoises_alpha = false;
  std::optional<Guide> albedo = {};
  std::optional<Guide> normal = {};
  std::vector<std::string> warnings = {};
};

inline bool is_color(mf_content content) {
  return content == MF_CONTENT_HDR || content == MF_CONTENT_LDR || content == MF_CONTENT_SRGB;
}

// Failures name the file at fault.
Frame read_frame(const FrameSettings& settings);

// The bytes of the output file. EXR to EXR keeps all else that the input holds; any other output is the
// denoised layer alone. Uses up the frame's images, and may add to its warnings.
Bytes encode_frame(Frame& frame, const FrameSettings& settings);

}  // namespace midframe::tool
