// The standard weights as files. A page has web/page_weights.cpp instead.
#include "base/error.h"
#include "base/files.h"
#include "denoise/standard_weights.h"

namespace mf {

std::filesystem::path default_weights_directory() {
  const std::string chosen = environment_variable("MIDFRAME_WEIGHTS_DIR");
  if (!chosen.empty()) return path_from_utf8(chosen);
  // Looked up once, in case the library was loaded by a relative path and the host changes folder.
  static const std::filesystem::path prefix = library_directory().parent_path();
  return prefix / "share" / "midframe" / "weights";
}

CheckedModel load_standard_weights(const std::filesystem::path& directory, const std::string& name) {
  const std::filesystem::path path = directory / name;
  std::error_code error;
  if (!std::filesystem::exists(path, error) && !error) {
    fail(Fault::kIo, to_utf8(path), ": these weights are missing; get them with 'midframe models fetch', or ",
         "name their folder in MIDFRAME_WEIGHTS_DIR");
  }
  return load_model(path);
}

}  // namespace mf
