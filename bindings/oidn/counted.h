// Reference counts that the host's handles and the library's own links share, so that a handle stays
// valid for as long as anything uses its object.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

namespace midframe::oidn {

class Counted {
 public:
  void retain() { ++count_; }
  // True for the last reference, whose holder must delete the object.
  [[nodiscard]] bool release() { return --count_ == 0; }

 private:
  std::atomic<size_t> count_ = 1;
};

template <class Object>
struct Releaser {
  void operator()(Object* object) const {
    if (object->release()) delete object;
  }
};

template <class Object>
using Reference = std::unique_ptr<Object, Releaser<Object>>;

template <class Object>
Reference<Object> refer_to(Object& object) {
  object.retain();
  return Reference<Object>(&object);
}

}  // namespace midframe::oidn
