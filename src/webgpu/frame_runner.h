#pragma once

#include "runtime/frames.h"
#include "webgpu/pipelines.h"

namespace mf::webgpu {

// A runner that also records, where the commands are a Pass.
std::unique_ptr<Runner> make_frame_runner(const Services& services, std::shared_ptr<const Plan> plan,
                                          Frames& frames);

}  // namespace mf::webgpu
