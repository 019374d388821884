#pragma once

#include <cstdint>

namespace mf {

// A buffer or a texture of the host's, as its graphics API names it. Only a Recorder takes these.
struct ExternalResource {
  uint64_t handle = 0;
  // The rest is for a texture, whose Image has no offset and no strides.
  bool is_texture = false;
  bool has_small_floats = false;  // Of 11, 11 and 10 bits.
  bool has_bytes = false;         // Set only where a kernel must know: for an output on WebGPU.
  int x = 0;                      // Where pixel (0, 0) is.
  int y = 0;
  int layout = 0;          // Vulkan's, whose handle is a view.
  uint32_t mip_level = 0;  // WebGPU's, whose handle is a whole texture.
  uint32_t array_layer = 0;
};

}  // namespace mf
