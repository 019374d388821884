#include "commands/model_file.h"

#include "support/failure.h"
#include "support/input_file.h"
#include "weights/store.h"

namespace midframe::tool {

ModelFile load_model_file(const std::string& name) {
  const std::string path = locate_model(name, WeightsStore(mf_weights_directory())).string();
  const Bytes bytes = read_file(path, kMaxModelFileBytes);
  return naming_failures(path, [&] { return ModelFile{path, bytes.size(), sha256_of(bytes), Model(bytes)}; });
}

mf_guides guides_of(const ModelFile& file) {
  const int channels = file.model.info().input_channels;
  if (channels == 3) return MF_GUIDES_NONE;
  if (channels == 6) return MF_GUIDES_ALBEDO;
  if (channels == 9) return MF_GUIDES_ALBEDO_NORMAL;
  fail(file.path, ": the network takes ", channels, " channels, but a denoiser takes 3, 6 or 9");
}

}  // namespace midframe::tool
