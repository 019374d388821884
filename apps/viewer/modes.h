// The two ways to run the viewer. Each returns the number of messages from the validation layer.
#pragma once

#include "settings.h"

namespace midframe::viewer {

int run_headless(const Options& options);
int run_in_window(const Options& options);

}  // namespace midframe::viewer
