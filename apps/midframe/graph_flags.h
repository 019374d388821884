// The flags of the commands that take any model.
#pragma once

#include <CLI/CLI.hpp>

#include "commands/graph_job.h"

namespace midframe::tool {

void add_graph_flags(CLI::App& command, GraphRequest& request);
void add_shape_flag(CLI::App& command, GraphRequest& request);
void add_picture_input_flags(CLI::App& command, Changes<PictureInput>& changes);
void add_picture_output_flags(CLI::App& command, std::vector<std::string>& files,
                              Changes<PictureOutput>& changes);

}  // namespace midframe::tool
