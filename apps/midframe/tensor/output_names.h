#pragma once

#include <string>
#include <vector>

namespace midframe::tool {

// NAME.npy for each name, with "_" for each character outside A-Za-z0-9_.- and no two alike. Of names that
// would share a file, one that needed no change keeps it, or else the first; the others end in _2, _3...
std::vector<std::string> output_file_names(const std::vector<std::string>& names);

}  // namespace midframe::tool
