#pragma once

#include <functional>

namespace midframe::tool {

// Does the work, and returns the exit status.
using Command = std::function<int()>;

// Throws WrongCall.
Command parse_arguments(int count, const char* const* arguments);

}  // namespace midframe::tool
