// Finds standard weights in the places where people have them.
#pragma once

#include <filesystem>
#include <vector>

#include "support/bytes.h"
#include "weights/catalogue.h"

namespace midframe::tool {

struct FoundWeights {
  const StandardWeights* weights;
  ByteView content;
};

// Every standard file that lies whole in `bytes`: a weights file, or a library that embeds them.
std::vector<FoundWeights> find_standard_weights(ByteView bytes);

// The files worth searching for a path that a user names: a file, or a folder and those below it.
std::vector<std::filesystem::path> files_to_search(const std::filesystem::path& source);

}  // namespace midframe::tool
