#include <midframe/midframe.hpp>

#include "fuzzer.h"
#include "support/failure.h"
#include "tensor/npy.h"

void fuzz::try_file(std::span<const std::byte> file) {
  using namespace midframe::tool;
  if (!is_npy(file)) return;
  for (const mf_type type : {MF_TYPE_FLOAT32, MF_TYPE_FLOAT16, MF_TYPE_INT8, MF_TYPE_UINT8, MF_TYPE_INT32,
                             MF_TYPE_INT64, MF_TYPE_BOOL}) {
    Array array;
    try {
      array = decode_npy(file, type);
    } catch (const Failure&) {
      continue;
    }
    check_npy_header(file);
    expect(array.bytes.size() == checked_bytes(array.shape, midframe::size_of(type)),
           "an array has the bytes of its shape");
    const Array again = decode_npy(encode_npy(array), type);
    expect(again.shape == array.shape && again.bytes == array.bytes, "what is written reads the same");
  }
}
