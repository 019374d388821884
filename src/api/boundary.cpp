#include "api/boundary.h"

#include <array>
#include <new>
#include <string_view>

namespace mf::api {
namespace {

// Fixed, so that reporting a failed allocation needs none.
thread_local std::array<char, 4096> last_error{};

// The bytes of the control character that `rest` begins with, or 0. UTF-8 has two for U+0080 to U+009F.
size_t control_length(std::string_view rest) {
  const auto first = static_cast<unsigned char>(rest[0]);
  if (first < 0x20 || first == 0x7F) return 1;
  return first == 0xC2 && rest.size() > 1 && (static_cast<unsigned char>(rest[1]) & 0xE0) == 0x80 ? 2 : 0;
}

}  // namespace

// Names come from files: control characters could break the line or steer a terminal.
mf_status report(mf_status status, const char* message) {
  size_t length = 0;
  for (std::string_view rest = message; !rest.empty() && length + 1 < last_error.size(); ++length) {
    const size_t control = control_length(rest);
    last_error[length] = control != 0 ? '?' : rest.front();
    rest.remove_prefix(std::max<size_t>(control, 1));
  }
  last_error[length] = '\0';
  return status;
}

mf_status status_of_current_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    static_assert(static_cast<int>(Fault::kInternal) == MF_ERROR_INTERNAL);
    static_assert(static_cast<int>(Fault::kOverflow) == MF_ERROR_OVERFLOW);
    return report(static_cast<mf_status>(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return report(MF_ERROR_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::length_error&) {
    return report(MF_ERROR_OUT_OF_MEMORY, "more host memory is needed than can be addressed");
  } catch (const std::exception& error) {
    return report(MF_ERROR_INTERNAL, error.what());
  } catch (...) {
    return report(MF_ERROR_INTERNAL, "a callback threw an unknown exception");
  }
}

void call_parallel_for(mf_parallel_for_fn loop, void* user, size_t count, mf_task_fn task, void* context) {
  auto run = [=](size_t index) {
    const DefaultFloats floats;
    task(context, index);
  };
  const mf_task_fn forward = [](void* own, size_t index) { (*static_cast<decltype(run)*>(own))(index); };
  call_host(loop, user, count, forward, &run);
}

size_t check_struct_size(const void* pointer, const char* name) {
  // Far beyond any struct, so that an uninitialised size is not followed through the host's memory.
  constexpr size_t kMaxStructBytes = 1 << 16;
  const size_t size = required(static_cast<const size_t*>(pointer), name);
  if (size <= sizeof(size_t) || size % alignof(size_t) != 0 || size > kMaxStructBytes)
    fail(Fault::kInvalidArgument, name, ".struct_size is ", size, "; start from MF_INIT");
  return size;
}

static_assert(static_cast<int>(ElementType::kBool) == MF_TYPE_BOOL);

ElementType read_type(const mf_type& type, const char* name) {
  return static_cast<ElementType>(read_enum(type, MF_TYPE_BOOL, name));
}

mf_type public_type(ElementType type) { return static_cast<mf_type>(type); }

}  // namespace mf::api

const char* mf_last_error(void) { return mf::api::last_error.data(); }

const char* mf_version(void) { return MIDFRAME_VERSION; }
