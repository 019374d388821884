// Tells a scale that the host passes back from a result from one of the host's own, for MF_SCALE_AUTO.
#pragma once

#include <midframe/midframe.h>

namespace mf::api {

class HeldScale {
 public:
  // For each job in turn. `use` is a valid mf_scale_use.
  bool is_held(float scale, int use) {
    if (use != MF_SCALE_AUTO) return use == MF_SCALE_HELD;
    // A recording's outcome comes some frames late, so the host goes on with the old scale meanwhile.
    const bool is_passed_back = scale != fixed_ && (scale == reported_ || scale == held_);
    (is_passed_back ? held_ : fixed_) = scale;
    return is_passed_back && scale != 0;
  }
  void note_report(float scale) { reported_ = scale; }

 private:
  float reported_ = 0;
  float held_ = 0;
  float fixed_ = 0;
};

}  // namespace mf::api
