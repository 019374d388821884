#include "image/replacement.h"

#include <algorithm>
#include <optional>
#include <set>

#include "image/codecs.h"
#include "image/exr_file.h"
#include "image/formats.h"
#include "image/tiff_rest.h"
#include "support/failure.h"
#include "support/input_file.h"

namespace midframe::tool {
namespace {

// These say only how the samples are stored.
constexpr std::string_view kAttributesOfStorage[] = {"chunkCount", "dwaCompressionLevel", "tiles", "type",
                                                     "version"};

std::set<std::string> names_of_metadata(const Image& image) {
  std::set<std::string> names;
  if (const auto& header = image.parts.front().exr_header) {
    for (auto entry = header->attributes.begin(); entry != header->attributes.end(); ++entry) {
      if (std::ranges::count(kAttributesOfStorage, std::string_view(entry.name())) == 0)
        names.emplace(entry.name());
    }
  }
  if (image.tiff_tags) {
    for (const auto& [tag, value] : image.tiff_tags->texts) names.insert(std::to_string(tag));
    for (const auto& [tag, value] : image.tiff_tags->positions) names.insert(std::to_string(tag));
    if (!image.tiff_tags->xmp.empty()) names.emplace("XMP");
  }
  if (const auto& rest = image.tiff_rest) {
    for (const TiffFields* fields : {&rest->first.fields, &rest->exif, &rest->gps}) {
      for (const TiffField& field : *fields) names.insert(std::to_string(field.tag));
    }
  }
  return names;
}

bool has_smaller_levels(const Image& image) {
  const auto& header = image.parts.front().exr_header;
  return header ? has_levels(header->attributes) : image.tiff_rest && !image.tiff_rest->levels.empty();
}

bool is_rounded(SampleType from, SampleType to) {
  return size_of(to) < size_of(from) || (is_normalised(to) && !is_normalised(from));
}

bool has_own_windows(const Part& part) { return part.window != display_window(part); }

std::optional<std::string> first_loss(const Image& before, const Image& after) {
  if (!before.losses.empty()) return before.losses.front();
  if (before.has_photoshop_layers) return "its Photoshop layers are left out";
  if (before.parts.size() > 1) return text("only one of its ", before.parts.size(), " parts is written");
  const Part& was = before.parts.front();
  const Part& is = after.parts.front();
  if (is.channels.size() < was.channels.size())
    return text("only ", is.channels.size(), " of its ", was.channels.size(), " channels are written");
  if (std::ranges::any_of(was.channels,
                          [&](const Channel& one) { return is_rounded(one.type, is.channels.front().type); }))
    return "its samples are rounded to a smaller type";
  if (has_own_windows(was) && !has_own_windows(is)) return "its data and display windows are lost";
  if (has_smaller_levels(before)) return "its smaller levels are left out";
  if (after.metadata.size() < before.metadata.size() ||
      !std::ranges::includes(names_of_metadata(after), names_of_metadata(before)))
    return "some of its metadata is left out";
  return std::nullopt;
}

}  // namespace

void refuse_lossy_replacement(const std::string& path, ByteView output) {
  const Bytes input = read_file(path, kMaxImageBytes);
  if (!is_image(input)) return;
  naming_failures(path, [&] {
    const std::optional<std::string> loss =
        is_image(output) ? first_loss(decode_image(input), decode_image(output)) : "its format would change";
    if (loss) fail("is not replaced, because ", *loss, "; write to another file");
  });
}

}  // namespace midframe::tool
