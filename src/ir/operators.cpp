#include "ir/operators.h"

namespace mf::op {

Resample upsample_2x2(const Shape& input) {
  Resample result{.axes = {{.axis = 2}, {.axis = 3}}};
  for (Resample::Axis& table : result.axes) {
    for (int32_t i = 0; i < 2 * input.at(table.axis); ++i) table.indices.push_back(i / 2);
  }
  return result;
}

Resample max_pool_2x2(const Shape& input) {
  Resample result{Resample::Combine::kMax, {{.axis = 2, .taps = 2}, {.axis = 3, .taps = 2}}};
  for (Resample::Axis& table : result.axes) {
    for (int32_t i = 0; i < input.at(table.axis) / 2 * 2; ++i) table.indices.push_back(i);
  }
  return result;
}

}  // namespace mf::op
