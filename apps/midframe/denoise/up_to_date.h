// Which frames --skip-existing leaves out.
#pragma once

#include <string>
#include <vector>

namespace midframe::tool {

// Whether `output` is a whole image that is no older than any of those `inputs` that exist.
bool is_up_to_date(const std::string& output, const std::vector<std::string>& inputs);

}  // namespace midframe::tool
