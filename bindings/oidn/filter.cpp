#include "oidn/filter.h"

#include <algorithm>
#include <cmath>

#include "base/float_state.h"

namespace midframe::oidn {
namespace {

constexpr std::array<std::string_view, 4> kImageNames{"color", "albedo", "normal", "output"};

// For hosts that cut tiles themselves: the networks' four poolings, and half of what they can see.
constexpr int kTileAlignment = 16;
constexpr int kTileOverlap = 96;
constexpr int kLargeTileOverlap = 112;

bool names_input_scale(std::string_view name) { return name == "inputScale" || name == "hdrScale"; }

Quality checked_quality(int value) {
  const auto quality = static_cast<Quality>(value);
  if (quality == Quality::kDefault) return Quality::kHigh;
  if (quality < Quality::kFast || quality > Quality::kHigh)
    fail(Fault::kInvalidArgument, "there is no quality ", value);
  return quality;
}

[[noreturn]] void refuse(std::string_view reason) { fail(Fault::kInvalidOperation, reason); }

struct Execution {
  std::shared_ptr<Denoiser> denoiser;
  std::vector<Image> inputs;
  Image output;
  float input_scale;
  ProgressListener progress;
  Device* cuda_device = nullptr;  // Its executions run at once, and only add to the stream.
  Timing timing = Timing::kBlocking;

  void operator()() {
    // The result is multiplied by 1 / scale, or by 0 for a scale of 0, which to Midframe means automatic.
    if (input_scale == 0 || std::isinf(input_scale)) {
      if (!report(0)) fail(Fault::kCancelled, "the job was cancelled");
      if (cuda_device != nullptr) {
        output.fill_with_zeros(cuda_device->opened(), *cuda_device->cuda());
      } else {
        output.fill_with_zeros();
      }
      report(1);
      return;
    }
    std::array<mf_image, 3> images{};
    std::ranges::transform(inputs, images.begin(), &Image::for_midframe);
    const mf_image result = output.for_midframe();
    mf_denoise_job job{.input = images.data(),
                       .albedo = inputs.size() > 1 ? &images[1] : nullptr,
                       .normal = inputs.size() > 2 ? &images[2] : nullptr,
                       .output = &result,
                       .input_scale = std::isnan(input_scale) ? 0 : input_scale};
    if (can_be_enqueued()) {
      denoiser->enqueue(cuda_device->cuda()->get(), job);
      return cuda_device->note_cuda_job();
    }
    job.progress = [](void* self, double done) -> int32_t {
      return static_cast<Execution*>(self)->report(done);
    };
    job.progress_user = this;
    if (cuda_device != nullptr) {
      denoiser->run_after(cuda_device->cuda()->get(), job);
    } else {
      denoiser->run(job);
    }
  }

  [[nodiscard]] bool can_be_enqueued() const {
    if (cuda_device == nullptr || timing == Timing::kBlocking || progress.function != nullptr) return false;
    const auto is_pageable = [&](const Image& image) {
      return cuda_device->cuda()->is_pageable(image.place.address);
    };
    return !is_pageable(output) && std::ranges::none_of(inputs, is_pageable);
  }

  bool report(double fraction) {
    return progress.function == nullptr || mf::call_host(progress.function, progress.user, fraction);
  }
};

}  // namespace

Filter::Filter(Device& device, std::string_view type)
    : device_(refer_to(device)), is_lightmap_(type == "RTLightmap") {
  device.check_ready();
  if (!is_lightmap_ && type != "RT")
    fail(Fault::kInvalidArgument, "the filter type '", type, "' is neither RT nor RTLightmap");
}

void Filter::set_image(std::string_view name, Image image, Reference<Buffer> buffer) {
  needs_commit_ = true;
  const auto role = std::ranges::find(kImageNames, name) - kImageNames.begin();
  if (role == kRoleCount || (is_lightmap_ && (role == kAlbedo || role == kNormal)))
    return device_->warn_of_unknown(name);
  images_.at(role) = std::move(image);
  buffers_.at(role) = std::move(buffer);
}

void Filter::set_data(std::string_view name, std::span<const std::byte> bytes) {
  needs_commit_ = true;
  if (name != "weights") return device_->warn_of_unknown(name);
  if (bytes.data() != user_weights_.data() || bytes.size() != user_weights_.size()) built_.reset();
  user_weights_ = bytes;
}

void Filter::update_data(std::string_view name) {
  needs_commit_ = true;
  if (name != "weights") return device_->warn_of_unknown(name);
  if (user_weights_.data() != nullptr) built_.reset();
}

bool* Filter::find_flag(std::string_view name) {
  if (is_lightmap_) return name == "directional" ? &is_directional_ : nullptr;
  if (name == "hdr") return &is_hdr_;
  if (name == "srgb") return &is_srgb_;
  return name == "cleanAux" ? &guides_are_clean_ : nullptr;
}

void Filter::set_int(std::string_view name, int value) {
  if (bool* flag = find_flag(name)) {
    *flag = value != 0;
  } else if (name == "quality") {
    quality_ = checked_quality(value);
  } else if (name == "maxMemoryMB") {
    max_megabytes_ = value;
  } else {
    device_->warn_of_unknown(name);
  }
  needs_commit_ = true;
}

int Filter::get_int(std::string_view name) {
  if (const bool* flag = find_flag(name)) return *flag ? 1 : 0;
  if (name == "quality") return static_cast<int>(quality_);
  if (name == "maxMemoryMB") return max_megabytes_;
  if (name == "tileAlignment" || name == "alignment") return tile_alignment_;
  if (name == "tileOverlap" || name == "overlap") return tile_overlap_;
  fail(Fault::kInvalidArgument, "the filter has no integer parameter '", name, "'");
}

void Filter::set_float(std::string_view name, float value) {
  needs_commit_ = true;
  if (!names_input_scale(name)) return device_->warn_of_unknown(name);
  input_scale_ = value;
}

float Filter::get_float(std::string_view name) const {
  if (!names_input_scale(name))
    fail(Fault::kInvalidArgument, "the filter has no float parameter '", name, "'");
  return input_scale_;
}

const Image& Filter::main_input() const {
  return images_[kColor] ? images_[kColor] : images_[images_[kAlbedo] ? kAlbedo : kNormal];
}

void Filter::check_images() const {
  if (!main_input()) refuse("the filter has no input image");
  if (!images_[kOutput]) refuse("the filter has no output image");
  const Layout& output = images_[kOutput].layout;
  for (size_t role = 0; role < kRoleCount; ++role) {
    if (!images_.at(role)) continue;
    const Layout& layout = images_.at(role).layout;
    if (layout.channels() < 1 || layout.channels() > 3) {
      fail(Fault::kInvalidOperation, "the ", kImageNames.at(role), " image has ", layout.channels(),
           " channels, not 1 to 3; pass RGBA as three channels with a pixel stride");
    }
    if (layout.width != output.width || layout.height != output.height) {
      fail(Fault::kInvalidOperation, "the ", kImageNames.at(role), " image is ", layout.width, "x",
           layout.height, ", but the output is ", output.width, "x", output.height);
    }
  }
  if (main_input().layout.channels() != output.channels())
    refuse("the input and the output differ in their number of channels");
}

mf_content Filter::content() const {
  if (is_lightmap_) return is_directional_ ? MF_CONTENT_LIGHTMAP_DIRECTIONAL : MF_CONTENT_LIGHTMAP;
  if (is_hdr_ && is_srgb_) refuse("hdr and srgb cannot both be set");
  if (images_[kColor]) {
    if (images_[kNormal] && !images_[kAlbedo]) refuse("a normal guide needs an albedo guide too");
    if (is_hdr_) return MF_CONTENT_HDR;
    return is_srgb_ ? MF_CONTENT_SRGB : MF_CONTENT_LDR;
  }
  if (images_[kAlbedo] && images_[kNormal]) refuse("albedo and normal together need a color image");
  if (is_hdr_) refuse("hdr applies only to a color image");
  if (images_[kAlbedo]) return is_srgb_ ? MF_CONTENT_ALBEDO_SRGB : MF_CONTENT_ALBEDO;
  if (is_srgb_) refuse("srgb does not apply to normals");
  return MF_CONTENT_NORMAL;
}

Recipe Filter::recipe() const {
  Recipe result{
      .width = static_cast<int>(images_[kOutput].layout.width),
      .height = static_cast<int>(images_[kOutput].layout.height),
      .content = content(),
      .guides_are_clean = guides_are_clean_,
      .quality = static_cast<mf_quality>(static_cast<int>(Quality::kHigh) - static_cast<int>(quality_)),
      .max_megabytes = max_megabytes_};
  if (images_[kColor] && images_[kAlbedo])
    result.guides = images_[kNormal] ? MF_GUIDES_ALBEDO_NORMAL : MF_GUIDES_ALBEDO;
  if (device_->cuda() && max_megabytes_ >= 0) {
    for (const Image& image : images_)
      result.staged_bytes +=
          image ? image.layout.width * image.layout.height * image.layout.pixel_bytes() : 0;
  }
  return result;
}

void Filter::commit() {
  if (!needs_commit_) return;
  check_images();
  if (input_scale_ < 0) refuse("inputScale is negative");
  if (const Recipe wanted = recipe(); built_ != wanted) build(wanted);
  needs_commit_ = false;
}

void Filter::build(const Recipe& wanted) {
  device_->finish();
  // The old one goes first, so that memory never has to hold both.
  built_.reset();
  denoiser_.reset();
  const bool is_standard = user_weights_.data() == nullptr;
  const Model model =
      is_standard ? load_standard_weights(wanted.weights_name()) : load_user_weights(user_weights_);
  if (wanted.width != 0 && wanted.height != 0) {
    denoiser_ = is_standard ? device_->standard_denoiser(wanted, model)
                            : std::make_shared<Denoiser>(device_->opened(), wanted.options(model));
  }
  tile_alignment_ = kTileAlignment;
  tile_overlap_ = std::string_view(model.info().topology) == "unet-large" ? kLargeTileOverlap : kTileOverlap;
  built_ = wanted;
  built_on_ = device_->opened().get();
}

std::function<void()> Filter::job(Timing timing) {
  if (needs_commit_) refuse("the filter has changes that are not committed");
  if (!built_ || built_on_ != device_->opened().get()) build(recipe());
  if (!denoiser_) return [] {};
  Execution execution{denoiser_,    {},        images_[kOutput],
                      input_scale_, progress_, device_->cuda() ? device_.get() : nullptr,
                      timing};
  for (const Role role : {kColor, kAlbedo, kNormal}) {
    if (images_.at(role)) execution.inputs.push_back(images_.at(role));
  }
  return execution;
}

}  // namespace midframe::oidn
