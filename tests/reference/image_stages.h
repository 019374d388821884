// The reference evaluator's image stages.
#pragma once

#include <optional>
#include <set>
#include <utility>

#include "effects/common/repair.h"
#include "effects/denoise/operators.h"
#include "ir/reference.h"

namespace mf::reference {

using Positions = std::set<std::pair<int64_t, int64_t>>;

double apply_curve(Curve curve, double value);
double invert_curve(Curve curve, double value);
repair::Pixel decode_normal(NormalEncoding encoding, repair::Pixel stored);

// What a broken pixel reads as; nothing for a sound one.
std::optional<repair::Pixel> replacement(const Array& image, int64_t y, int64_t x, bool reads_alpha = false);

// Each fills `result`, which has its shape and size already.
void cell_luminance(const op::CellLuminance& cells, const Array& image, Array& result);
void exposure_scale(const Array& cells, double requested, Array& result);
void encode(const op::Encode& encode, const std::vector<const Array*>& inputs, Array& result,
            Positions& repaired);
void decode(const op::Decode& decode, const std::vector<const Array*>& inputs, Array& result);

}  // namespace mf::reference
