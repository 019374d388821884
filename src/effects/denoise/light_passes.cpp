#include "effects/denoise/light_passes.h"

#include <array>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <numeric>
#include <vector>

#include "base/half.h"

namespace mf {
namespace {

using Light = std::array<float, 3>;
using PassNumbers = std::vector<size_t>;

// Passes add up at a pixel if they miss the beauty by at most this share, which allows for lossy compression.
constexpr float kSumTolerance = 0.03F;
// A pass is a term if it brings the sum closer to the beauty, and no more than kSumTolerance of its light
// overshoots. An overshoot counts from this share of the beauty.
constexpr float kRoundingShare = 0.01F;
// A pass that had to grow more would take on the texture and the noise of the others.
constexpr float kLargestGain = 4;
// Enough to tell a term, since noise makes any other pass overshoot all over the image.
constexpr int64_t kMostProbes = 1 << 16;
constexpr float kDarkLight = 1e-3F;

std::byte* element_of(const Image& image, int64_t pixel, int channel) {
  return image.host + image.offset + pixel / image.extent.width * image.row_stride +
         pixel % image.extent.width * image.pixel_stride + channel * size_of(image.type);
}

Light read_light(const Image& image, int64_t pixel) {
  const std::byte* first = element_of(image, pixel, 0);
  Light light{};
  for (int c = 0; c < 3; ++c) {
    const int channel = std::min(c, image.channels - 1);
    if (image.type == ElementType::kFloat32) {
      std::memcpy(&light[c], first + channel * sizeof(float), sizeof(float));
    } else {
      uint16_t half = 0;
      std::memcpy(&half, first + channel * sizeof(half), sizeof(half));
      light[c] = half_to_float(half);
    }
  }
  return light;
}

void write_light(const Image& image, int64_t pixel, const Light& light) {
  std::byte* first = element_of(image, pixel, 0);
  for (int c = 0; c < std::min(image.channels, 3); ++c) {
    if (image.type == ElementType::kFloat32) {
      const float value = std::clamp(light[c], -FLT_MAX, FLT_MAX);
      std::memcpy(first + c * sizeof(value), &value, sizeof(value));
    } else {
      const uint16_t half = float_to_half(std::clamp(light[c], -kHalfMax, kHalfMax));
      std::memcpy(first + c * sizeof(half), &half, sizeof(half));
    }
  }
}

float size_of_light(const Light& light) {
  return std::abs(light[0]) + std::abs(light[1]) + std::abs(light[2]);
}

float distance_between(const Light& a, const Light& b) {
  return size_of_light({a[0] - b[0], a[1] - b[1], a[2] - b[2]});
}

bool adds_up(const Light& sum, const Light& beauty) {
  const float size = size_of_light(beauty);
  return std::isfinite(size) && distance_between(sum, beauty) <= kSumTolerance * (size + kDarkLight);
}

Light factor_of(const std::optional<Image>& color, int64_t pixel) {
  return color ? read_light(*color, pixel) : Light{1, 1, 1};
}

Light noisy_term(const LightPass& pass, int64_t pixel) {
  const Light light = read_light(pass.noisy, pixel);
  const Light factor = factor_of(pass.color, pixel);
  return {light[0] * factor[0], light[1] * factor[1], light[2] * factor[2]};
}

// Tells from some of the noisy pixels which passes add up to the beauty. A file may hold several such sums,
// as by lobe and by light, and passes that are in none.
class SumFinder {
 public:
  SumFinder(const Image& noisy, std::span<const LightPass> passes) : passes_(passes), terms_(passes.size()) {
    int64_t step = noisy.extent.area() / kMostProbes + 1;
    while (std::gcd(step, int64_t{noisy.extent.width}) != 1) ++step;  // Every column has its turn.
    for (int64_t pixel = 0; pixel < noisy.extent.area(); pixel += step) {
      beauty_.push_back(read_light(noisy, pixel));
      for (size_t i = 0; i < passes.size(); ++i) terms_[i].push_back(noisy_term(passes[i], pixel));
    }
  }

  // Each denoised pass is in at most one.
  [[nodiscard]] std::vector<PassNumbers> find() const {
    std::vector<double> shares;
    shares.reserve(passes_.size());
    for (size_t i = 0; i < passes_.size(); ++i) shares.push_back(weigh(i, beauty_).share);
    PassNumbers open(passes_.size());
    std::iota(open.begin(), open.end(), 0);
    std::ranges::stable_sort(open, {}, [&](size_t i) { return std::pair(!passes_[i].denoised, -shares[i]); });
    std::vector<PassNumbers> sums;
    while (!open.empty() && passes_[open.front()].denoised) {
      const PassNumbers terms = gather(open);
      if (terms.empty()) {
        open.erase(open.begin());
        continue;
      }
      std::erase_if(open, [&](size_t i) { return passes_[i].denoised && std::ranges::count(terms, i) != 0; });
      sums.push_back(terms);
    }
    return sums;
  }

 private:
  // All are sums over the probes, in units of each one's beauty, so that a lamp does not decide alone.
  struct Weights {
    double share = 0;
    double excess = 0;
    double approach = 0;
  };

  [[nodiscard]] Weights weigh(size_t pass, const std::vector<Light>& left) const {
    Weights weights;
    for (size_t probe = 0; probe < beauty_.size(); ++probe) {
      const Light& term = terms_[pass][probe];
      const float size = size_of_light(beauty_[probe]) + kDarkLight;
      if (!std::isfinite(size + size_of_light(term) + size_of_light(left[probe]))) continue;
      // Channels are summed, since one of a wide gamut may be negative.
      const float over = term[0] + term[1] + term[2] - left[probe][0] - left[probe][1] - left[probe][2];
      weights.share += size_of_light(term) / size;
      weights.excess += std::max(over / size - kRoundingShare, 0.0F);
      weights.approach += (size_of_light(left[probe]) - distance_between(left[probe], term)) / size;
    }
    return weights;
  }

  // The first of `candidates` and those that fit after it, or none unless most lit probes then add up.
  [[nodiscard]] PassNumbers gather(const PassNumbers& candidates) const {
    PassNumbers terms;
    std::vector<Light> left = beauty_;
    for (const size_t pass : candidates) {
      const Weights weights = weigh(pass, left);
      if (weights.approach < 0 || weights.excess > kSumTolerance * weights.share) {
        if (terms.empty()) return {};
        continue;
      }
      terms.push_back(pass);
      for (size_t probe = 0; probe < left.size(); ++probe)
        for (int c = 0; c < 3; ++c) left[probe][c] -= terms_[pass][probe][c];
    }
    int64_t votes = 0;
    for (size_t probe = 0; probe < left.size(); ++probe) {
      const float size = size_of_light(beauty_[probe]);
      if (size > 0) votes += size_of_light(left[probe]) <= kSumTolerance * size ? 1 : -1;
    }
    return votes >= 0 ? terms : PassNumbers();
  }

  std::span<const LightPass> passes_;
  std::vector<Light> beauty_;
  std::vector<std::vector<Light>> terms_;
};

// Returns the composite. Negative components, as of a wide gamut, are not scaled.
Light balance_pixel(std::span<const LightPass* const> terms, int64_t pixel, const Light& beauty,
                    std::span<Light> lights) {
  Light fixed{};
  Light scalable{};
  Light largest_gains{kLargestGain, kLargestGain, kLargestGain};
  for (size_t i = 0; i < terms.size(); ++i) {
    const LightPass& pass = *terms[i];
    lights[i] = read_light(pass.denoised ? *pass.denoised : pass.noisy, pixel);
    const Light factor = factor_of(pass.denoised_color ? pass.denoised_color : pass.color, pixel);
    for (int c = 0; c < 3; ++c) {
      // Cycles has no light where there is no colour.
      if (factor[c] == 0 && read_light(pass.noisy, pixel)[c] == 0) lights[i][c] = 0;
      // Its rounding also leaves traces below 0, which the denoiser takes for a wide gamut and keeps.
      if (pass.denoised && lights[i][c] > -kDarkLight * (size_of_light(beauty) + 1))
        lights[i][c] = std::max(lights[i][c], 0.0F);
      (pass.denoised && lights[i][c] > 0 ? scalable : fixed)[c] += lights[i][c] * factor[c];
      if (pass.denoised && pass.denoised->type == ElementType::kFloat16 && lights[i][c] > 0)
        largest_gains[c] = std::min(largest_gains[c], kHalfMax / lights[i][c]);
    }
  }
  Light gains{1, 1, 1};
  Light composite = beauty;
  for (int c = 0; c < 3; ++c) {
    const float wanted = scalable[c] > 0 ? (beauty[c] - fixed[c]) / scalable[c] : 1;
    gains[c] = wanted > 0 ? std::min(wanted, largest_gains[c]) : 0;
    if (gains[c] != wanted || scalable[c] <= 0) composite[c] = fixed[c] + gains[c] * scalable[c];
  }
  for (size_t i = 0; i < terms.size(); ++i) {
    if (!terms[i]->denoised) continue;
    for (int c = 0; c < 3; ++c) lights[i][c] *= lights[i][c] > 0 ? gains[c] : 1;
    write_light(*terms[i]->denoised, pixel, lights[i]);
  }
  return composite;
}

}  // namespace

Balance balance_light_passes(const Image& noisy, const Image& denoised, std::span<const LightPass> passes) {
  Balance balance;
  for (const PassNumbers& sum : SumFinder(noisy, passes).find()) {
    // The beauty can follow only one sum.
    const bool moves_beauty = balance.balanced_count == 0;
    std::vector<const LightPass*> terms;
    for (const size_t number : sum) {
      terms.push_back(&passes[number]);
      if (passes[number].denoised) ++balance.balanced_count;
    }
    std::vector<Light> lights(terms.size());
    for (int64_t pixel = 0; pixel < noisy.extent.area(); ++pixel) {
      Light total{};
      for (const LightPass* term : terms)
        std::ranges::transform(total, noisy_term(*term, pixel), total.begin(), std::plus());
      if (!adds_up(total, read_light(noisy, pixel))) continue;
      const Light beauty = read_light(denoised, pixel);
      const Light composite = balance_pixel(terms, pixel, beauty, lights);
      if (!moves_beauty || composite == beauty) continue;
      write_light(denoised, pixel, composite);
      balance.beauty_change += distance_between(composite, beauty) /
                               (std::max(size_of_light(composite), size_of_light(beauty)) + kDarkLight);
    }
  }
  balance.beauty_change /= static_cast<double>(noisy.extent.area());
  return balance;
}

}  // namespace mf
