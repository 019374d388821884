#include "denoise/up_to_date.h"

#include <algorithm>
#include <filesystem>

#include "image/formats.h"
#include "support/failure.h"
#include "support/input_file.h"
#include "support/system.h"

namespace midframe::tool {
namespace {

// Only decoding shows that all of a file is there: a copy that broke off may already have its full size.
bool is_whole_image(const std::string& path) try {
  const Bytes file = read_file(path, kMaxImageBytes, check_image_header);
  return naming_failures(path, [&] {
    const Image image = decode_image(file);
    // An EXR's deep parts have no channels here, and are read only when they are copied.
    if (std::ranges::any_of(image.parts, [](const Part& part) { return part.channels.empty(); }))
      encode_image(image, "none");
    // A JPEG can be decoded without the marker that ends it.
    return image.format != FileFormat::kJpeg || as_text(file).ends_with("\xFF\xD9");
  });
} catch (const Failure&) {
  return false;
}

}  // namespace

bool is_up_to_date(const std::string& output, const std::vector<std::string>& inputs) {
  std::error_code error;
  const auto written = std::filesystem::last_write_time(system_path(output), error);
  if (error) return false;
  for (const std::string& input : inputs) {
    if (const auto changed = std::filesystem::last_write_time(system_path(input), error);
        !error && changed > written)
      return false;
  }
  return is_whole_image(output);
}

}  // namespace midframe::tool
