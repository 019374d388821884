#pragma once

#include <string>
#include <vector>

#include "weights/catalogue.h"

namespace midframe::tool {

struct ModelsRequest {
  std::string directory = {};             // empty: where the library looks
  std::vector<std::string> sources = {};  // to import
  std::vector<std::string> names = {};    // to fetch; none means all
  // Intel's repository, at the commit that the catalogue's hashes come from.
  std::string base_url =
      "https://media.githubusercontent.com/media/RenderKit/oidn-weights/"
      "28883d1769d5930e13cf7f1676dd852bd81ed9e7";
  bool json = false;
};

struct ModelsReport {
  struct Entry {
    const StandardWeights* weights;
    std::string state;  // "present", "missing" or "damaged"
    bool added;
  };
  std::string directory;
  std::vector<Entry> entries = {};
};

int run_models_list(const ModelsRequest& request);
int run_models_import(const ModelsRequest& request);
int run_models_fetch(const ModelsRequest& request);

}  // namespace midframe::tool
