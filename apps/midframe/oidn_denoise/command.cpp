#include "oidn_denoise/command.h"

#include <cmath>
#include <iostream>

#include "commands/model_file.h"
#include "image/codecs.h"
#include "image/replacement.h"
#include "oidn_denoise/options.h"
#include "oidn_denoise/picture.h"
#include "support/acceptance.h"
#include "support/console.h"
#include "support/failure.h"
#include "support/input_file.h"
#include "support/interrupt.h"
#include "support/output_file.h"
#include "support/stopwatch.h"
#include "weights/store.h"

midframe::Model midframe::oidn::load_standard_weights(const std::string& name) {
  return tool::open_model(std::string(mf_weights_directory()) + "/" + name);
}

namespace midframe::tool {
namespace {

// Open Image Denoise's limit for normals and directional lightmaps.
constexpr float kMaxSignedMeanError = 0.05F;

std::string milliseconds(const Stopwatch& watch) { return "msec=" + decimals(watch.seconds() * 1e3, 3); }

void list_physical_devices() {
  int number = 0;
  for (const oidn::PhysicalDevice& device : oidn::physical_devices()) {
    print_line(text("Device ", number++));
    print_line("  Name: " + device.name);
    print_line(oidn::type_of(device.id) == oidn::DeviceType::kCuda ? "  Type: CUDA" : "  Type: CPU");
  }
}

void commit_device(oidn::Device& device, const OidnOptions& options) {
  print_line("Initializing device");
  const Stopwatch watch;
  device.set("verbose", options.verbosity);
  device.set("numThreads", options.threads);
  device.commit();
  print_line(text("  device=", device.opened().info().id, ", version=midframe ", mf_version(), ", ",
                  milliseconds(watch)));
}

void save(const LoadedImage& picture, const std::string& path) {
  OutputFile(path).commit(encode_picture(picture, path, IntegerCoding::kPlain));
}

class Session {
 public:
  explicit Session(const OidnOptions& options)
      : options_(options),
        coding_(options.is_srgb ? IntegerCoding::kPlain : IntegerCoding::kSrgb),
        device_(options.device_number ? oidn::physical_device(*options.device_number).id
                                      : oidn::device_id_for(options.device_type)) {
    commit_device(device_, options);
    filter_.emplace(device_, options.filter);
  }

  void run() {
    std::optional<OutputFile> file;
    if (!options_.output.empty()) {
      check_picture_extension(options_.output);
      file.emplace(options_.output);
    }
    load_images();
    commit_filter();
    const Bytes first = denoise();
    for (int again = 1; again < options_.runs; ++again) {
      if (denoise() != first) fail("run ", again + 1, " gave another result than the first");
    }
    LoadedImage result = *input_;
    result.set_samples(first);
    if (!options_.reference.empty()) verify(result);
    if (!file) return;
    print_line("Saving output");
    const Bytes encoded = encode_picture(result, options_.output, coding_);
    if (is_among({options_.color, options_.albedo, options_.normal, options_.reference}, options_.output))
      refuse_lossy_replacement(options_.output, encoded);
    file->commit(encoded);
  }

 private:
  [[nodiscard]] LoadedImage load(const std::string& path, IntegerCoding coding) const {
    LoadedImage picture = read_picture(path, coding);
    picture.has_halves = options_.uses_halves.value_or(picture.has_halves);
    return picture;
  }

  oidn::Image upload(const LoadedImage& picture) {
    const Pixels& pixels = picture.pixels;
    const auto grey = static_cast<int>(picture.has_halves ? oidn::Format::kHalf : oidn::Format::kFloat);
    const oidn::Layout layout{static_cast<oidn::Format>(grey + pixels.channels - 1),
                              static_cast<size_t>(pixels.width), static_cast<size_t>(pixels.height)};
    const Bytes samples = picture.samples();
    oidn::Image image{device_.allocate(samples.size(), options_.storage), layout.checked()};
    image.place.write(samples.data(), samples.size());
    return image;
  }

  void load_images() {
    print_line("Loading input");
    // The last one given is the main input.
    for (const auto& [name, path, coding] : {std::tuple{"normal", options_.normal, IntegerCoding::kPlain},
                                             {"albedo", options_.albedo, IntegerCoding::kSrgb},
                                             {"color", options_.color, coding_}}) {
      if (path.empty()) continue;
      input_ = load(path, coding);
      output_ = upload(*input_);
      filter_->set_image(name, output_);
    }
    if (!input_) fail("there is no input image; see -h");
    print_line(text("Resolution: ", input_->pixels.width, 'x', input_->pixels.height));
    if (!options_.in_place) output_ = upload(*input_);
    filter_->set_image("output", output_);
  }

  void commit_filter() {
    print_line("Initializing filter");
    const Stopwatch watch;
    if (options_.filter == "RT") {
      filter_->set_int("hdr", options_.is_hdr ? 1 : 0);
      filter_->set_int("srgb", options_.is_srgb ? 1 : 0);
      filter_->set_int("cleanAux", options_.guides_are_clean ? 1 : 0);
    } else {
      filter_->set_int("directional", options_.is_directional ? 1 : 0);
    }
    filter_->set_int("quality", static_cast<int>(options_.quality));
    filter_->set_int("maxMemoryMB", options_.max_megabytes);
    if (std::isfinite(options_.input_scale.value_or(NAN)))
      filter_->set_float("inputScale", *options_.input_scale);
    if (!options_.weights.empty()) {
      weights_ = read_file(options_.weights, kMaxModelFileBytes);
      filter_->set_data("weights", weights_);
    }
    filter_->commit();
    print_line(text("  filter=", options_.filter, ", ", milliseconds(watch)));
  }

  Bytes denoise() {
    Bytes samples = input_->samples();
    if (options_.in_place) output_.place.write(samples.data(), samples.size());
    print_line("Denoising");
    std::optional<ProgressBar> bar;
    if (options_.verbosity < 2) bar.emplace("");
    const auto show = [](void* user, double fraction) {
      if (auto& shown = *static_cast<std::optional<ProgressBar>*>(user)) shown->update(fraction);
      return !was_interrupted();
    };
    filter_->set_progress_listener({show, &bar});
    const Stopwatch watch;
    filter_->job()();
    print_line("  " + milliseconds(watch));
    output_.place.read(samples.data(), samples.size());
    return samples;
  }

  void verify(const LoadedImage& result) const {
    print_line("Verifying output");
    LoadedImage reference = load(options_.reference, coding_);
    reference.set_samples(reference.samples());
    const auto shape = [](const Pixels& p) { return std::tuple(p.width, p.height, p.channels); };
    if (shape(reference.pixels) != shape(result.pixels))
      fail(options_.reference, ": its size or its channels are not the input's");
    const bool is_signed = options_.is_directional || (options_.color.empty() && options_.albedo.empty());
    const float limit = options_.max_error.value_or(is_signed ? kMaxSignedMeanError : kMaxMeanError);
    const size_t count = result.pixels.values.size();
    Discrepancy discrepancy;
    for (size_t i = 0; i < count; ++i) discrepancy.add(result.pixels.values[i], reference.pixels.values[i]);
    print_line(text("  values=", count, ", errors=", discrepancy.outliers(),
                    ", avgerror=", discrepancy.mean_error()));
    if (discrepancy.passes(limit)) return;
    save(*input_, "denoise_in.pfm");
    save(result, "denoise_out.pfm");
    save(reference, "denoise_ref.pfm");
    fail("the output does not match ", options_.reference);
  }

  const OidnOptions& options_;
  IntegerCoding coding_;
  oidn::Device device_;
  std::optional<oidn::Filter> filter_;
  std::optional<LoadedImage> input_;
  oidn::Image output_;
  Bytes weights_;
};

}  // namespace

int run_oidn_denoise(std::span<const char* const> words) try {
  const OidnOptions options = parse_oidn_options(words);
  if (options.action == OidnOptions::Action::kHelp) {
    std::cout << kOidnUsage;
    return kExitFailedJob;
  }
  if (options.action == OidnOptions::Action::kListDevices) {
    list_physical_devices();
  } else {
    set_exr_threads(options.threads);
    Session(options).run();
  }
  return kExitSuccess;
} catch (const std::exception& error) {
  std::cerr << "Error: " << printable(error.what()) << '\n';
  return kExitFailedJob;
}

}  // namespace midframe::tool
