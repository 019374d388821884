// NumPy's .npy files.
#pragma once

#include "tensor/array.h"

namespace midframe::tool {

bool is_npy(ByteView file);

// Takes the start of a long file, and fails where its header is reason enough.
void check_npy_header(ByteView start);

// Reads versions 1 to 3, in either order of axes and of bytes, and converts as Array::set does.
Array decode_npy(ByteView file, mf_type type);

Bytes encode_npy(const Array& array);

}  // namespace midframe::tool
