#include "api/boundary.h"
#include "api/images.h"
#include "effects/denoise/light_passes.h"
#include "runtime/image_size.h"

using namespace mf;
using namespace mf::api;

namespace {

Image read_beside(const Image& beauty, const mf_image* given, const char* name) {
  Image image = read_host_image(given, name);
  check_size(name, image, "the noisy beauty is", beauty.extent);
  return image;
}

LightPass read_light_pass(const Image& beauty, const mf_light_pass& given) {
  if (given.denoised_color != nullptr && given.color == nullptr)
    fail(Fault::kInvalidArgument, "it has a denoised_color, but no color");
  const auto read_optional = [&](const mf_image* image, const char* name) {
    return image != nullptr ? std::optional(read_beside(beauty, image, name)) : std::nullopt;
  };
  return {read_beside(beauty, given.noisy, "noisy"), read_optional(given.denoised, "denoised"),
          read_optional(given.color, "color"), read_optional(given.denoised_color, "denoised_color")};
}

}  // namespace

mf_status mf_balance_light_passes(const mf_balance_job* job, mf_balance_result* result) {
  return guarded([&] {
    const mf_balance_job given = read_struct(job, "job");
    if (result != nullptr) check_struct_size(result, "result");
    const Image noisy = read_host_image(given.noisy, "noisy");
    const Image denoised = read_beside(noisy, given.denoised, "denoised");
    std::vector<LightPass> passes;
    for (size_t i = 0; i < given.pass_count; ++i) {
      const mf_light_pass pass = read_struct_at(given.passes, i, "job.passes");
      passes.push_back(naming_failures(text("pass ", i), [&] { return read_light_pass(noisy, pass); }));
    }
    const Balance balance = balance_light_passes(noisy, denoised, passes);
    if (result != nullptr)
      write_struct(result, "result",
                   {.balanced_count = balance.balanced_count, .beauty_change = balance.beauty_change});
  });
}
