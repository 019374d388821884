// The models that a page has loaded. This takes the place of effects/denoise/weights_folder.cpp.
#include "api/boundary.h"
#include "api/handles.h"
#include "base/error.h"
#include "effects/denoise/standard_weights.h"
#include "wasm/page.h"

namespace mf {

std::filesystem::path weights_directory(const char* /*chosen*/) { return {}; }

CheckedModel load_standard_weights(const std::filesystem::path& /*directory*/, const std::string& name) {
  const mf_model* model = page_find_weights(name.c_str());
  if (model == nullptr) fail(Fault::kIo, name, ": these weights have not been loaded");
  CheckedModel weights = *model->model;
  weights.origin = name;
  return weights;
}

}  // namespace mf

// A second handle, for an object that may need the model after the page has disposed of it.
extern "C" mf_status web_share_model(const mf_model* model, mf_model** shared) {
  return mf::api::create_handle(shared, [&] { return std::make_unique<mf_model>(*model); });
}
