#pragma once

#include <string>
#include <vector>

#include "weights/catalogue.h"

namespace midframe::tool {

struct ModelsRequest {
  std::string directory = {};             // empty: where the library looks
  std::vector<std::string> sources = {};  // to import
  std::vector<std::string> names = {};    // to fetch; none means all
  std::string base_url = {};              // empty: the makers' repository
  bool json = false;
};

struct ModelsReport {
  struct Entry {
    const StandardWeights* weights = nullptr;
    std::string state = {};  // "present", "missing" or "damaged"
    bool added = false;
  };
  std::string directory;
  std::vector<Entry> entries = {};
  Entry upscaler = {};
};

// Where the terms for the upscaler's model are.
std::string upscaler_licence();

int run_models_list(const ModelsRequest& request);
int run_models_import(const ModelsRequest& request);
int run_models_fetch(const ModelsRequest& request);

}  // namespace midframe::tool
