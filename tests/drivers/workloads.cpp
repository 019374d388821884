#include "workloads.h"

#include <filesystem>
#include <midframe/midframe.hpp>

namespace mf::drivers {
namespace {

void create_denoiser(mf_device* device, mf_denoiser_options options, mf_precision precision) {
  options.struct_size = sizeof(options);
  options.width = 1920;
  options.height = 1080;
  options.precision = precision;
  mf_denoiser* denoiser = nullptr;
  midframe::check(mf_denoiser_create(device, &options, &denoiser));
  mf_denoiser_release(denoiser);
}

void create_upscaler(mf_device* device, const std::string& path, mf_precision history) {
  const midframe::Model model(path);
  const mf_upscaler_options options{.struct_size = sizeof(mf_upscaler_options),
                                    .model = model.get(),
                                    .output_width = 1920,
                                    .output_height = 1080,
                                    .history_precision = history};
  mf_upscaler* upscaler = nullptr;
  midframe::check(mf_upscaler_create(device, &options, &upscaler));
  mf_upscaler_release(upscaler);
}

// The shared models' only free extent is the batch.
void create_runner(mf_device* device, const std::string& path, mf_precision precision) {
  const midframe::Model model(path);
  const mf_tensor_info input = model.inputs().at(0);
  std::vector<int64_t> extents(input.extents, input.extents + input.rank);
  extents.at(0) = 1;
  const mf_tensor example = midframe::tensor(input.name, extents, input.type);
  const mf_runner_options options{
      .struct_size = sizeof(mf_runner_options), .precision = precision, .inputs = &example, .input_count = 1};
  mf_runner* runner = nullptr;
  midframe::check(mf_runner_create(device, model.get(), &options, &runner));
  mf_runner_release(runner);
}

}  // namespace

std::vector<Workload> list_workloads(const std::string& data) {
  const std::pair<std::string, mf_denoiser_options> denoisers[] = {
      {"small", {.guides = MF_GUIDES_ALBEDO_NORMAL, .quality = MF_QUALITY_FAST}},
      {"base", {.guides = MF_GUIDES_ALBEDO_NORMAL, .quality = MF_QUALITY_BALANCED}},
      // With the networks for both guides and for alpha.
      {"large",
       {.guides = MF_GUIDES_ALBEDO_NORMAL,
        .guide_noise = MF_GUIDE_PREFILTER,
        .quality = MF_QUALITY_HIGH,
        .alpha = MF_ALPHA_DENOISE}}};
  std::vector<Workload> all;
  for (const mf_precision precision : {MF_PRECISION_FP16, MF_PRECISION_FP32}) {
    const bool is_half = precision == MF_PRECISION_FP16;
    const char* suffix = is_half ? "-fp16" : "-fp32";
    for (const auto& [name, options] : denoisers) {
      all.push_back({"denoiser-" + name + suffix, is_half, "",
                     [=](mf_device* device) { create_denoiser(device, options, precision); }});
    }
    const std::string nss = data + "/nss/nss_v0_1_1_int8.vgf";
    all.push_back({std::string("upscaler") + suffix, true, nss,
                   [=](mf_device* device) { create_upscaler(device, nss, precision); }});
    for (const std::string name :
         {"espcn_x3", "selfie_segmentation", "style_transfer", "shufflenet_v2_int8"}) {
      const std::string path = (std::filesystem::path(data) / "onnx" / name / "model.onnx").string();
      all.push_back({name + suffix, is_half || name.ends_with("int8"), path,
                     [=](mf_device* device) { create_runner(device, path, precision); }});
    }
  }
  return all;
}

}  // namespace mf::drivers
