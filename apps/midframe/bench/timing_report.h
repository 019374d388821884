#pragma once

#include "bench/timing.h"
#include "support/console.h"

namespace midframe::tool {

void print_device(const mf_device_info& device, double opening_seconds);

// The times, then `more` rows of a label and a value, then the profile if there is one.
void print_timing(const Timing& timing, double ready_seconds, const std::vector<TableRow>& more);

}  // namespace midframe::tool
