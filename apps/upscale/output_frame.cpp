#include "upscale/output_frame.h"

#include "image/codecs.h"
#include "image/formats.h"
#include "support/failure.h"
#include "support/output_file.h"

namespace midframe::tool {

void write_output_frame(Pixels pixels, const Part& original, SampleType input_type,
                        const OutputSettings& settings) {
  const FileFormat format = require_writable_format(settings.file);
  const Bytes file = naming_failures(settings.file, [&] {
    if (pixels.channels == 4 && format == FileFormat::kPng) divide_by_alpha(pixels);
    Image image{.format = format};
    Part& part = image.parts.emplace_back(
        make_flat_part(checked_window(pixels.width, pixels.height), holds_alpha(format) ? pixels.channels : 3,
                       output_type(format, input_type, settings.bit_depth)));
    if (format == FileFormat::kExr) inherit_exr_header(part, original);
    store_pixels(pixels, settings.coding, list_layers(image).front(), image);
    return encode_image(image, settings.compression);
  });
  OutputFile(settings.file).commit(file);
}

}  // namespace midframe::tool
