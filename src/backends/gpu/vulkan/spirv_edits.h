// Changes to Slang's SPIR-V that let more drivers take it. None changes what a kernel computes.
#pragma once

#include <cstdint>
#include <span>

namespace mf::vulkan {

// Slang asks for halves in uniform buffers too, which Adreno lacks. The kernels have them only in storage
// buffers.
void keep_halves_to_storage_buffers(std::span<uint32_t> code);

// Slang gives a loop's exit test an OpSelectionMerge. The loop unroller of SPIRV-Tools leaves that behind
// without its branch, and a driver that runs it, as SwiftShader does, may then crash.
void drop_unroll_hints(std::span<uint32_t> code);

}  // namespace mf::vulkan
