#pragma once

#include <midframe/midframe.hpp>
#include <string>

namespace midframe::tool {

struct ModelFile {
  std::string path;
  size_t size;
  std::string sha256;
  Model model;
};

// `name` is a file, or the name of standard weights such as rt_hdr. Failures name the file.
std::string find_model(const std::string& name);
Model open_model(const std::string& name);
// The same, and reads the file once more for its hash.
ModelFile load_model_file(const std::string& name);

// The guides that a denoising network takes, going by its input channels.
mf_guides guides_of(const ModelFile& file);

}  // namespace midframe::tool
