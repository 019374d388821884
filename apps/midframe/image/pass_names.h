// What the name of a pass says about it, in the words that renderers use.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace midframe::tool {

enum class PassKind {
  kBeauty,
  kPerhapsBeauty,  // such as "color", which beside a beauty is more likely an albedo
  kAlbedo,
  kAlbedoInVray,  // "diffuse", which is a lit pass in other renderers
  kNormal,
  kData,       // numbers that filtering or lossy compression would ruin
  kComponent,  // one term or factor of the beauty, such as the direct diffuse light
  kUnknown
};

struct PassMeaning {
  PassKind kind = PassKind::kUnknown;
  size_t rank = 0;  // among beauties, and among guides of one kind, the lowest is the best
};

// `name` is without its view layer and view.
PassMeaning meaning_of(std::string_view name);

// For the name of a data pass: whether it says nothing else, as "MotionVectors" does, unlike "motion_test".
bool names_only_data(std::string_view name);

// In lower case, and without spaces, underscores, hyphens and parentheses.
std::string simplified(std::string_view name);

// These take simplified names.
bool is_vray_pass(std::string_view name);
// Blender 5 spells out the names that earlier releases shorten. Gives the other spelling, or else `name`.
std::string_view other_spelling(std::string_view name);

}  // namespace midframe::tool
