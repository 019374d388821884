#pragma once

#include <cstddef>
#include <string>

#include "support/bytes.h"
#include "support/console.h"

namespace midframe::tool {

// Fetches an http or https address into memory. A body longer than `max_bytes` is a failure. A fault
// that may pass, such as a busy server or a broken connection, is given several tries.
Bytes download(const std::string& url, size_t max_bytes, ProgressBar& progress);

}  // namespace midframe::tool
