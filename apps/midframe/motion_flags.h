// The flags that upscaling and temporal denoising share.
#pragma once

#include "flags.h"
#include "image/motion_passes.h"

namespace midframe::tool {

// The product of two such numbers is still an ordinary float.
constexpr double kLeast = 1e-15;
constexpr double kMost = 1e15;

template <class Target>
CLI::Option* add_pair(CLI::App& command, const std::string& flag, Target& target, const std::string& help) {
  return add_word(command, flag, "X,Y", "two numbers, such as -1,1", help, [&](const std::string& word) {
    const std::vector<double> numbers = parse_reals(word).value_or(std::vector<double>());
    if (numbers.size() == 2) target = Pair{numbers[0], numbers[1]};
    return numbers.size() == 2;
  });
}

// Returns the flag of the near plane.
CLI::Option* add_plane_flags(CLI::App& command, Camera& camera);
void add_motion_flags(CLI::App& command, MotionSettings& input);
void add_cuts_flag(CLI::App& command, std::vector<int>& cuts);
void add_view_flag(CLI::App& command, mf_view& view);

}  // namespace midframe::tool
