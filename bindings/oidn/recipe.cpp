#include "oidn/recipe.h"

#include <algorithm>

#include "oidn/failure.h"

namespace midframe::oidn {
namespace {

// Hosts ask for as little as 0 and rely on the original never going below a 768x768 tile, which takes more
// than this. Midframe's smallest tile would be several times slower.
constexpr int64_t kLeastBytes = int64_t{128} << 20;

}  // namespace

std::string Recipe::weights_name() const {
  const mf_guide_noise noise = guides_are_clean ? MF_GUIDE_CLEAN : MF_GUIDE_NOISY;
  return list_weights({.content = content, .guides = guides, .guide_noise = noise, .quality = quality})
      .front();
}

mf_denoiser_options Recipe::options(const Model& model) const {
  const int64_t left = (int64_t{max_megabytes} << 20) - static_cast<int64_t>(staged_bytes);
  const uint64_t bound = max_megabytes < 0 ? 0 : std::max(left, kLeastBytes);
  return {.width = width,
          .height = height,
          .content = content,
          .guides = guides,
          .repair = MF_REPAIR_OFF,
          .max_memory_bytes = bound,
          .model = model.get()};
}

Model load_user_weights(std::span<const std::byte> bytes) {
  try {
    return Model(bytes);
  } catch (const Error& error) {
    if (error.status() == MF_ERROR_OUT_OF_MEMORY) throw;
    fail(Fault::kInvalidOperation, "the weights: ", error.what());
  }
}

}  // namespace midframe::oidn
