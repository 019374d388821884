// What every C function does at the boundary: check arguments, and turn exceptions into a status.
#pragma once

#include <midframe/midframe.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <string>

#include "base/error.h"
#include "graph/tensor.h"

namespace mf::api {

// Sets this thread's message.
mf_status report(mf_status status, const char* message);
// Called inside a catch block. Also sets this thread's message.
mf_status status_of_current_exception() noexcept;

template <class Work>
mf_status guarded(const Work& work) noexcept {
  try {
    work();
    return MF_OK;
  } catch (...) {
    return status_of_current_exception();
  }
}

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(Fault::kInvalidArgument, name, " is NULL");
  return *pointer;
}

inline std::string required_text(const char* pointer, const char* name) { return &required(pointer, name); }

template <class T>
std::span<const T> read_array(const T* pointer, size_t count, const char* name) {
  return count == 0 ? std::span<const T>() : std::span(&required(pointer, name), count);
}

inline std::span<const std::byte> read_bytes(const void* pointer, size_t size) {
  return read_array(static_cast<const std::byte*>(pointer), size, "the data");
}

// `make` returns a unique_ptr to the new object.
template <class Handle, class Make>
mf_status create_handle(Handle** handle, const Make& make) noexcept {
  return guarded([&] {
    required(handle, "the place for the new handle") = nullptr;
    *handle = make().release();
  });
}

// No struct has grown yet. The first that does must accept its former size here, and be copied only so far.
template <class Struct>
void check_struct_size(const Struct* pointer, const char* name) {
  if (required(pointer, name).struct_size < sizeof(Struct)) {
    fail(Fault::kInvalidArgument, name, ".struct_size is ", pointer->struct_size, "; start from MF_INIT");
  }
}

// A caller built against a later release may bring a longer struct, as long as it uses nothing new.
template <class Struct>
Struct read_struct(const Struct* pointer, const char* name) {
  check_struct_size(pointer, name);
  const auto* bytes = reinterpret_cast<const unsigned char*>(pointer);
  if (std::any_of(bytes + sizeof(Struct), bytes + pointer->struct_size,
                  [](unsigned char byte) { return byte != 0; })) {
    fail(Fault::kUnsupported, name, " uses fields that this release does not have");
  }
  return *pointer;
}

template <class Struct>
void write_struct(Struct* pointer, const char* name, Struct value) {
  check_struct_size(pointer, name);
  value.struct_size = pointer->struct_size;
  *pointer = value;
}

// Read as an integer, because C lets an enumeration hold any value and C++ does not.
template <class Enum>
int read_enum(const Enum& field, Enum last, const char* name) {
  static_assert(sizeof(Enum) == sizeof(int));
  int value = 0;
  std::memcpy(&value, &field, sizeof(value));
  if (value < 0 || value > static_cast<int>(last))
    fail(Fault::kInvalidArgument, name, " has the unknown value ", value);
  return value;
}

ElementType read_type(const mf_type& type, const char* name);
mf_type public_type(ElementType type);

}  // namespace mf::api
