// Finds depth and motion, which have fewer components than a Layer.
#pragma once

#include <string>
#include <vector>

#include "image/passes.h"

namespace midframe::tool {

enum class DataRole { kDepth, kMotion };

struct DataPass {
  std::string name;
  size_t part;
  std::vector<size_t> components;               // one for depth, two for motion
  std::vector<size_t> further_components = {};  // Z and W, where it has both
  Place place = {};
  std::string pass = {};  // the name without its place, in lower case and with only its letters and digits
};

struct DataSearch {
  DataRole role;
  std::string name = {};     // a layer, or for depth a channel; by default one that renderers use
  Place place = {};          // of the colour
  bool is_own_file = false;  // then its plain channels will do
  // Failing all else, another view layer's will do. Cycles has no vectors in a layer with motion blur.
  bool may_borrow = false;
};

// Fails, listing the candidates, unless just one fits.
DataPass find_data_pass(const Image& image, const DataSearch& search);

}  // namespace midframe::tool
