#include "commands/model_file.h"

#include "support/failure.h"
#include "support/input_file.h"
#include "support/system.h"
#include "weights/store.h"

namespace midframe::tool {

std::string find_model(const std::string& name) {
  const std::filesystem::path path = locate_model(name, WeightsStore(mf_weights_directory()));
  if (lower_case(path.extension().string()) == ".vgf" && !path_exists(path)) {
    fail(path.string(), ": there is no such file; `midframe models fetch ", kUpscalerName,
         "` downloads the upscaler's model, and --model names another");
  }
  return path.string();
}

// By its path, which tells the library where external data may lie.
Model open_model(const std::string& name) { return Model(find_model(name)); }

ModelFile load_model_file(const std::string& name) {
  const std::string path = find_model(name);
  Model model(path);  // First, since the library refuses what is too large without reading it.
  const Bytes bytes = read_file(path, UINT64_MAX);
  return {path, bytes.size(), sha256_of(bytes), std::move(model)};
}

mf_guides guides_of(const ModelFile& file) {
  const std::vector<mf_tensor_info> inputs = file.model.inputs();
  if (inputs.size() != 1 || inputs[0].rank != 4)
    fail(file.path, ": a denoiser's network has one input, of the shape [1, channels, height, width]");
  const int64_t channels = inputs[0].extents[1];
  if (channels == 3) return MF_GUIDES_NONE;
  if (channels == 6) return MF_GUIDES_ALBEDO;
  if (channels == 9) return MF_GUIDES_ALBEDO_NORMAL;
  fail(file.path, ": the network takes ", channels, " channels, but a denoiser takes 3, 6 or 9");
}

}  // namespace midframe::tool
