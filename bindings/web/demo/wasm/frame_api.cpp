// One frame on its way through the page, which makes an instance of this module for each.
#include <emscripten/bind.h>

#include "denoise/frame.h"
#include "denoise/straight_target.h"
#include "image/codecs.h"
#include "image/color.h"
#include "page_codecs.h"

namespace midframe::tool {
namespace {

using emscripten::val;

FrameSettings frame_settings;
Frame open_frame;

// A failure is given as its message.
template <class Work>
val or_message(const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    return val("it is too large for a page's memory");
  } catch (const std::exception& error) {
    return val(std::string(error.what()));
  }
}

val picture_of(const Pixels& pixels) {
  val picture = val::object();
  picture.set("width", pixels.width);
  picture.set("height", pixels.height);
  picture.set("channels", pixels.channels);
  picture.set("data", view_for_page<float>(pixels.values).call<val>("slice"));
  return picture;
}

// From EXR to EXR, a target has no alpha.
Pixels noisy_with_alpha(const Target& target) {
  return load_pixels(open_frame.image, target.layer, target.coding, true);
}

val describe_target(const Target& target) {
  val described = val::object();
  described.set("layer", display_name(open_frame.image, target.layer));
  described.set("content", target.content == MF_CONTENT_HDR ? val("hdr") : val("ldr"));
  described.set("input", picture_of(target.pixels));
  for (const auto& [role, guide] : {std::pair("albedo", target.albedo), {"normal", target.normal}}) {
    if (!guide) continue;
    val picture = picture_of(guide->pixels);
    picture.set("origin", guide->origin);
    described.set(role, picture);
  }
  return described;
}

val read_for_page(const val& codecs, const std::string& input, const std::string& albedo,
                  const std::string& normal, const std::string& output) {
  return or_message([&] {
    use_codecs(codecs);
    frame_settings = {.input = input, .albedo = {albedo}, .normal = {normal}, .output = output};
    open_frame = read_frame(frame_settings);
    const val targets = val::array();
    for (Target& target : open_frame.targets) {
      straighten_target(target, open_frame.image, frame_settings);
      targets.call<void>("push", describe_target(target));
      target.albedo = target.normal = nullptr;
    }
    const Part& part = open_frame.image.parts[open_frame.targets.front().layer.part];
    val frame = val::object();
    frame.set("targets", targets);
    frame.set("warnings", val::array(open_frame.warnings));
    const Pixels noisy = noisy_with_alpha(open_frame.targets.front());
    frame.set("noisy", picture_of(noisy));
    frame.set("isOpaque", is_opaque(noisy));
    frame.set("isPremultiplied", is_premultiplied(open_frame.image));
    frame.set("window", to_page(part.window));
    frame.set("display", to_page(display_window(part)));
    return frame;
  });
}

void convert_for_screen(const val& rgb) {
  const Layer& layer = open_frame.targets.front().layer;
  Pixels row{rgb["length"].as<int>() / 3, 1, 3, emscripten::convertJSArrayToNumberVector<float>(rgb)};
  if (layer.components.size() > 1) {
    // An unknown space can still be denoised and saved in its own format, so it is shown as stored.
    const Part& part = open_frame.image.parts[layer.part];
    if (part.color && part.color->unknown_name.empty()) convert_to_rec709(row, part);
  } else {
    // The denoiser tints grey, of which the mean is saved.
    for (auto pixel = row.values.begin(); pixel != row.values.end(); pixel += 3)
      std::fill_n(pixel, 3, (pixel[0] + pixel[1] + pixel[2]) / 3);
  }
  rgb.call<void>("set", view_for_page<float>(row.values));
}

// `results` has the denoised floats of each target.
val encode_for_page(const val& results, const std::string& output) {
  return or_message([&] {
    Frame frame = open_frame;
    for (size_t i = 0; i < frame.targets.size(); ++i)
      view_for_page<float>(frame.targets[i].pixels.values).call<void>("set", results[i]);
    finish_targets(frame);
    if (output != frame_settings.output) {
      Pixels& denoised = frame.targets.front().pixels;
      Pixels whole = noisy_with_alpha(frame.targets.front());
      for (size_t i = 0; i < whole.values.size() / whole.channels; ++i)
        std::copy_n(&denoised.values[i * denoised.channels], 3, &whole.values[i * whole.channels]);
      denoised = std::move(whole);
    }
    const Bytes file = encode_frame(frame, {.output = output});
    return view_for_page(file).call<val>("slice");
  });
}

}  // namespace

EMSCRIPTEN_BINDINGS(frames) {
  emscripten::function("read", read_for_page);
  emscripten::function("toScreen", convert_for_screen);
  emscripten::function("encode", encode_for_page);
}

}  // namespace midframe::tool
